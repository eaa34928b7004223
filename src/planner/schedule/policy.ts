import * as z from 'zod';
import { type KubeObject, splitApiVersion } from '../../kube/objects.js';
import { groupsOf } from '../../model/cluster.js';
import type { Desired, Document, DocumentPath } from '../../model/desired.js';
import { withVersionsAsTyped } from '../../model/desired.js';
import { hostsProtectedBy, namesHost } from '../../model/host-names.js';
import { faultsOf, strict } from '../../model/settings.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { DEFAULT_POLICY, namesInPolicy, type Policy } from '../../plan/policy.js';
import { MINUTE, parseDuration } from '../../support/duration.js';
import { objectAt } from '../../support/json.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import type { ClusterChange } from '../change.js';
import type { PlanContext } from '../context.js';
import type { HardwarePlan } from '../hardware/index.js';
import { isCalled } from './waves.js';

const API_GROUP = 'refit.dev';
const MINUTES_IN_A_WEEK = 7 * 24 * 60;

const name = z.string('expected a name').min(1, 'expected a name');
const isDistinct = (names: string[]) => new Set(names).size === names.length;

const DURATION = 'expected a duration of a minute or more, such as "4h" or "90m"';
const MINOR = 'expected a Kubernetes minor, such as "1.33"';

const HOSTS = 'expected one host or label, such as n-01 or role=db';
const PLACE = 'expected a folder such as /mnt/disks, or the name of a CSI driver';
const LABEL = 'expected the name of a label, such as rack';

const minutesPerHost = z
  .number('expected a number of minutes')
  .positive('expected more than 0')
  .max(MINUTES_IN_A_WEEK, 'expected a week or less');

const specSchema = strict({
  groupOrder: z.array(name, 'expected a list of group names').refine(isDistinct, 'a group is named twice'),
  maxHostsDown: z.int('expected a whole number').min(1, 'expected 1 or more'),
  minutesPerHost,
  window: z
    .string(DURATION)
    .transform((text) => (parseDuration(text) ?? 0) / MINUTE)
    .refine((minutes) => minutes >= 1, DURATION),
  hopImages: z.array(
    strict({
      kubernetesVersion: z
        .string(MINOR)
        .regex(/^v?\d+\.\d+$/, MINOR)
        .transform(minorOf),
      osImageURL: z.string('expected a URL').min(1, 'expected a URL'),
      cluster: name.optional(),
      machineConfig: name.optional(),
    }),
    'expected a list of images',
  ),
  waves: z
    .array(z.array(name, 'expected a list of cluster names, such as [edge-1, edge-2]'), 'expected a list')
    .refine((waves) => isDistinct(waves.flat()), 'a cluster is named twice'),
  acceptDataLoss: z.array(name, 'expected a list of groups, such as [storage, prod/control-plane]'),
  dataDisks: z.array(
    z.string(PLACE).regex(/^(\/\w.*|[\w.-]+)$/, PLACE),
    'expected a list of folders and CSI drivers, such as [/mnt/disks, topolvm.io]',
  ),
  protect: z.array(
    z.string(HOSTS).regex(/^[\w./-]+(=[\w.-]*)?$/, HOSTS),
    'expected a list of hosts and labels, such as [n-01, role=db]',
  ),
  maxHostsWiped: z.int('expected a whole number').min(0, 'expected 0 or more'),
  rackLabel: z.string(LABEL).regex(/^[\w./-]+$/, LABEL),
  groups: z.record(
    name,
    strict({ minutesPerHost }),
    'expected a mapping, such as { gpu: { minutesPerHost: 55 } }',
  ),
}).partial();

const documentSchema = strict({
  apiVersion: z.literal(`${API_GROUP}/v1`, `expected ${API_GROUP}/v1`),
  kind: z.literal('Policy', 'expected Policy'),
  metadata: z.unknown(),
  spec: specSchema.nullish(),
});

export function policyDocuments({ documents }: Desired): Document[] {
  return documents.filter(({ object }) => isMeantForRefit(object));
}

/** A policy under a wrong `apiVersion` must be refused and not dropped. Other tools have a kind Policy too. */
function isMeantForRefit(object: KubeObject): boolean {
  const { group } = splitApiVersion(object.apiVersion);
  if (group === API_GROUP) return true;
  const hasOurField = Object.keys(objectAt(object, 'spec') ?? {}).some((key) =>
    Object.hasOwn(specSchema.shape, key),
  );
  return /^policy$/i.test(object.kind) && (group === '' || /refit/i.test(group) || hasOurField);
}

/** A policy with a mistake in it blocks the plan, which is then drawn with the defaults. */
export function readPolicy(desired: Desired): { policy: Policy; findings: Finding[] } {
  const [document, ...extra] = policyDocuments(desired);
  if (!document) return { policy: DEFAULT_POLICY, findings: [] };
  const findings = extra.map((other) => invalid(other, [], 'a plan takes one policy. Merge them'));
  const parsed = documentSchema.safeParse(withVersionsAsTyped(document, 'hopImages').object);
  if (!parsed.success) {
    const mistakes = faultsOf(parsed.error).map(({ path, problem }) => invalid(document, path, problem));
    return { policy: DEFAULT_POLICY, findings: [...mistakes, ...findings] };
  }
  const { window: windowMinutes = DEFAULT_POLICY.windowMinutes, ...given } = parsed.data.spec ?? {};
  return { policy: { ...DEFAULT_POLICY, ...given, windowMinutes }, findings };
}

function invalid(document: Document, path: DocumentPath, problem: string): Finding {
  return blocker('policy-invalid', `The policy cannot be used: ${problem}.`, {
    object: `Policy/${document.object.metadata.name}`,
    location: document.locate(path),
  });
}

/** A misspelt name would quietly have no effect. */
export function unknownPolicyNames(
  { policy, fleet, desired }: PlanContext,
  changes: ClusterChange[],
  { pools }: HardwarePlan,
): Finding[] {
  const live = [...fleet.clusters.values()];
  const groups = [
    ...live.flatMap((each) =>
      groupsOf(each).map(({ role, name }) => ({
        namespace: each.namespace,
        cluster: each.name,
        role,
        group: name,
      })),
    ),
    ...changes.flatMap(({ namespace, name, rounds }) =>
      rounds.flatMap((round) => round.groups.map(({ target }) => ({ ...target, namespace, cluster: name }))),
    ),
  ];
  const workers = new Set(groups.map(({ group }) => group));
  const inAnyForm = new Set(groups.flatMap(namesInPolicy));
  const clusters = [...live, ...changes];
  const isHost = (name: string) =>
    hostsProtectedBy(name, fleet).length > 0 ||
    [...pools.stock.values()].some((host) => namesHost(name, host));
  const unknown = {
    acceptDataLoss: (policy.acceptDataLoss ?? []).filter((name) => !inAnyForm.has(name)),
    groups: Object.keys(policy.groups ?? {}).filter((name) => !inAnyForm.has(name)),
    protect: (policy.protect ?? []).filter((name) => !isHost(name)),
    groupOrder: policy.groupOrder.filter((name) => !workers.has(name)),
    waves: policy.waves.flat().filter((name) => !clusters.some((cluster) => isCalled(cluster, name))),
  };
  return Object.entries(unknown).flatMap(([field, names]) => {
    const message = `The policy's ${field} names ${listOf(names)}, which refit did not find. Check the spelling.`;
    const location = policyDocuments(desired)[0]?.locate(['spec', field]);
    return names.length > 0 ? warning('policy-unknown-name', message, { location }) : [];
  });
}
