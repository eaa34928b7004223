import { groupIn } from '../../api/view.js';
import { Metal3Kind } from '../../kube/kinds.js';
import { type KubeObject, type ObjectRef, objectKey, refOf } from '../../kube/objects.js';
import { uniqueBy } from '../../support/collections.js';
import { isObject, type Json, textAt, textMap } from '../../support/json.js';
import { poolView } from './views.js';

/**
 * The pools from each of which a machine takes an address, even if it wants only a gateway. See `getReferencedPools`
 * in the provider's `baremetal/metal3data_manager.go`.
 */
export function poolsNamedIn(dataTemplate: KubeObject): ObjectRef[] {
  const poolOf = (value: Json | undefined): ObjectRef[] => {
    const name = typeof value === 'string' ? value : textAt(value, 'name');
    const type = {
      group: groupIn(value) || Metal3Kind.addressPool.group,
      kind: textAt(value, 'kind') || 'IPPool',
    };
    return name ? [refOf(type, dataTemplate.metadata.namespace, name)] : [];
  };
  const visit = (value: Json | undefined, field: string): ObjectRef[] => {
    if (Array.isArray(value)) return value.flatMap((item) => visit(item, field));
    if (/[fF]rom(IPPool|Pool|PoolRef)$/.test(field)) return poolOf(value);
    return isObject(value) ? Object.entries(value).flatMap(([key, member]) => visit(member, key)) : [];
  };
  return uniqueBy(visit(dataTemplate.spec, ''), objectKey);
}

/** Whether some pool is named by an annotation of the host or machine, and so is not known beforehand. */
export function namesPoolByAnnotation(dataTemplate: KubeObject): boolean {
  return JSON.stringify(dataTemplate.spec ?? {}).includes('"fromPoolAnnotation":');
}

/** More than any fleet needs. An IPv6 pool has more addresses than a number can count. */
const PLENTY = 1_000_000n;

/** See `allocateAddress` in `ipam/ippool_manager.go` of `ip-address-manager`. The gateway is not left out. */
export function usageOf(pool: KubeObject): { size: number; free: number; outside: string[] } {
  const { ranges, setAside, taken } = poolView.read(pool);
  const spans = ranges.flatMap((range) => spanOf(range) ?? []).sort((a, b) => Number(a.first - b.first));
  let [size, reached] = [0n, -1n];
  for (const { first, last } of spans) {
    if (last <= reached) continue;
    size += last - (first > reached ? first : reached + 1n) + 1n;
    reached = last;
  }
  const used = uniqueBy(
    [setAside, taken].flatMap((addresses) => Object.values(textMap(addresses) ?? {})),
    (address) => String(numberOf(address)),
  );
  const outside = used.filter((address) => {
    const number = numberOf(address);
    return number === undefined || !spans.some(({ first, last }) => first <= number && number <= last);
  });
  const counted = (amount: bigint) => Number(amount < PLENTY ? amount : PLENTY);
  return { size: counted(size), free: counted(size - BigInt(used.length - outside.length)), outside };
}

export const freeAddresses = (pool: KubeObject) => usageOf(pool).free;

/** See `GetIPAddress` in `api/v1alpha1/utils.go`. */
function spanOf({ start, end, subnet = '' }: { start?: string; end?: string; subnet?: string }) {
  const network = networkOf(subnet);
  const first = start ? numberOf(start) : network && network.base + 1n;
  if (first === undefined) return undefined;
  const limits = [end ? numberOf(end) : undefined, network?.last].filter((limit) => limit !== undefined);
  const [last = first + PLENTY] = limits.sort((a, b) => Number(a - b));
  return last < first ? undefined : { first, last };
}

function networkOf(subnet: string) {
  const [, address = '', prefix = ''] = /^(.+)\/(\d{1,3})$/.exec(subnet) ?? [];
  const [base, hostBits] = [numberOf(address), (address.includes(':') ? 128 : 32) - Number(prefix)];
  return base === undefined || hostBits < 0
    ? undefined
    : { base, last: base | ((1n << BigInt(hostBits)) - 1n) };
}

function numberOf(address: string): bigint | undefined {
  const joined = (parts: string[], bits: bigint, prefix = '') =>
    parts.reduce((number, part) => (number << bits) + BigInt(prefix + part), 0n);
  if (/^\d{1,3}(\.\d{1,3}){3}$/.test(address)) return joined(address.split('.'), 8n);
  if (!/^[\da-f:]+$/i.test(address)) return undefined;
  const [head = [], tail = []] = address.split('::').map((half) => half.split(':').filter(Boolean));
  const zeros = Array<string>(Math.max(0, 8 - head.length - tail.length)).fill('0');
  return joined([...head, ...zeros, ...tail], 16n, '0x');
}
