// Stands in for Metal3Data and IPClaims. See `baremetal/metal3data_manager.go` in the provider, and `ipam/ippool_manager.go`
// in `ip-address-manager`. Only IPv4 ranges with a start and an end ever run out here.
import { Metal3Kind } from '../../../kube/kinds.js';
import { type KubeObject, refOf } from '../../../kube/objects.js';
import { objectAt, objectsAt, textAt } from '../../../support/json.js';
import { Index } from '../../engine/cache.js';
import type { Pass } from '../../engine/pass.js';
import { condition, withConditions } from '../common.js';

const claimName = (claimant: KubeObject, pool: KubeObject) =>
  `${claimant.metadata.name}-${pool.metadata.name}`;
const numberOf = (address = '') =>
  address.split('.').reduce((number, part) => number * 256 + Number(part), 0);
const addressOf = (number: number) => [24, 16, 8, 0].map((shift) => (number >>> shift) & 255).join('.');

function poolsOf(claimant: KubeObject, pass: Pass): KubeObject[] {
  const { namespace } = claimant.metadata;
  const name = textAt(claimant, 'spec.dataTemplate.name') ?? '';
  const spec = JSON.stringify(
    pass.unwatched.get(refOf(Metal3Kind.dataTemplate, namespace, name))?.spec ?? {},
  );
  return pass.unwatched
    .find(Index.all(Metal3Kind.addressPool))
    .filter(({ metadata }) => metadata.namespace === namespace)
    .filter(({ metadata }) => ['name', 'IPPool'].some((key) => spec.includes(`${key}":"${metadata.name}"`)))
    .filter((pool) =>
      objectsAt(pool, 'spec.pools').every(({ start, end }) => numberOf(`${start}`) && numberOf(`${end}`)),
    );
}

function firstFree(pool: KubeObject): string | undefined {
  const used = new Set(
    ['spec.preAllocations', 'status.indexes'].flatMap((path) => Object.values(objectAt(pool, path) ?? {})),
  );
  for (const range of objectsAt(pool, 'spec.pools')) {
    const last = numberOf(textAt(range, 'end'));
    for (let at = numberOf(textAt(range, 'start')); at <= last; at++)
      if (!used.has(addressOf(at))) return addressOf(at);
  }
  return undefined;
}

/** Says whether the machine has an address from each of its pools. A claim that has failed is never tried again. */
export async function takeAddresses(claimant: KubeObject, host: string, pass: Pass): Promise<boolean> {
  for (const pool of pass.notes.has('exhausted') ? [] : poolsOf(claimant, pass)) {
    const claim = claimName(claimant, pool);
    if (objectAt(pool, 'status.indexes')?.[claim]) continue;
    const address =
      objectAt(pool, 'spec.preAllocations')?.[`${host}-${pool.metadata.name}`] ?? firstFree(pool);
    if (address) await pass.patch(pool, { status: { indexes: { [claim]: address } } }, 'status');
    else pass.notes.set('exhausted', true);
  }
  if (!pass.notes.has('exhausted')) return true;
  const waiting = [condition('Metal3DataReady', false, 'WaitingForMetal3Data')];
  const conditions = withConditions(
    claimant,
    'status.conditions',
    waiting,
    pass.now,
    claimant.metadata.generation,
  );
  await pass.patch(claimant, { status: { conditions } }, 'status');
  return false;
}

/** A real claim is named after the machine's Metal3Data, which a snapshot lacks. So any such claim is given up instead. */
export async function releaseAddresses(claimant: KubeObject, pass: Pass): Promise<void> {
  for (const pool of pass.notes.has('exhausted') ? [] : poolsOf(claimant, pass)) {
    const claims = Object.keys(objectAt(pool, 'status.indexes') ?? {});
    const simulated = new Set(
      pass.unwatched.find(Index.all(Metal3Kind.machine)).map((each) => claimName(each, pool)),
    );
    const claim =
      claims.find((each) => each === claimName(claimant, pool)) ??
      claims.find((each) => !simulated.has(each));
    if (claim) await pass.patch(pool, { status: { indexes: { [claim]: null } } }, 'status');
  }
}
