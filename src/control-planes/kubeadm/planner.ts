import { controlPlaneView, STRATEGY, skipsPreflight } from '../../api/cluster-api.js';
import { parseFields } from '../../api/view.js';
import { conditionOf, type KubeObject } from '../../kube/objects.js';
import type { Group } from '../../model/group.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import {
  type Cause,
  MACHINE_SETTINGS,
  type RolloutRule,
  SCHEDULED,
  under,
} from '../../planner/rollout-rules.js';
import { type FieldChange, isWithin } from '../../support/fields.js';
import { valueAt } from '../../support/json.js';
import type { ControlPlanePlanner } from '../profile.js';
import { LOCAL_MODE } from './configuration.js';
import { faultsIn } from './faults.js';
import { withKubeadm } from './follow-up.js';
import { imagesOf } from './images.js';
import { SERVER_DEFAULTS, TEMPLATE_DEFAULTS } from './template-defaults.js';
import { CLUSTER_CONFIGURATION, kubeadmView, readSettings } from './views.js';

const HEALTH_CHECK_TIMEOUT = 'timeouts.controlPlaneComponentHealthCheckSeconds';
/** See controlplane/kubeadm/internal/filters.go in Cluster API. */
const CONTROL_PLANE: RolloutRule[] = [
  ...SCHEDULED,
  {
    effect: 'in-place',
    fields: [
      ...['replicas', 'rolloutStrategy', 'rollout.strategy', 'remediationStrategy', 'remediation'],
      ...['machineNamingStrategy', 'machineNaming'],
      ...under('machineTemplate', ['metadata', 'infrastructureRef.namespace', ...MACHINE_SETTINGS]),
      ...under('machineTemplate.spec', MACHINE_SETTINGS),
      ...under('kubeadmConfigSpec', ['clusterConfiguration.dns', 'joinConfiguration.discovery']),
      ...under('kubeadmConfigSpec.initConfiguration', [HEALTH_CHECK_TIMEOUT]),
      ...under('kubeadmConfigSpec.joinConfiguration', [HEALTH_CHECK_TIMEOUT]),
    ],
  },
  {
    effect: 'possible',
    fields: ['kubeadmConfigSpec.initConfiguration'],
    why: 'which affects only the machine that ran kubeadm init, if that is still there',
  },
  {
    effect: 'possible',
    fields: [`kubeadmConfigSpec.clusterConfiguration.featureGates.${LOCAL_MODE}`],
    when: ({ before, after }) => (before ?? true) === (after ?? true),
    why: 'which Cluster API 1.12 and later take for the default, from Kubernetes 1.31 to 1.35',
  },
  {
    effect: 'certain',
    fields: [
      'version',
      'kubeadmConfigSpec',
      'machineTemplate.infrastructureRef',
      'machineTemplate.spec.infrastructureRef',
    ],
  },
];

/**
 * The machine that ran `kubeadm init` is up to date while it matches either initConfiguration or joinConfiguration,
 * and no Machine says whether it is that one. So an edit to joinConfiguration alone may not replace a lone machine.
 */
function allowForInitMachine(causes: Cause[], controlPlane: Pick<Group, 'machines'>): Cause[] {
  const isUnder = (part: string, { field = '' }: Cause) => isWithin(field, `spec.kubeadmConfigSpec.${part}`);
  if (controlPlane.machines.length > 1 || causes.some((cause) => isUnder('initConfiguration', cause)))
    return causes;
  const why = 'which does not replace the only machine if that ran kubeadm init';
  return causes.map((cause) =>
    isUnder('joinConfiguration', cause)
      ? { ...cause, certainty: 'possible', message: `${cause.message}, ${why}` }
      : cause,
  );
}

const ETCD = `${CLUSTER_CONFIGURATION}.etcd`;

/** What the KubeadmControlPlane's webhook demands of its size and surge. */
function* checkSize(
  object: KubeObject,
  places: { replicas: FindingPlace; strategy: FindingPlace },
): Generator<Finding> {
  const replicas = Number(valueAt(object, controlPlaneView.pathOf(object, 'replicas')) ?? 1);
  const { externalEtcd } = readSettings(kubeadmView.read(object).settings);
  const badSize = (message: string) => blocker('replicas-invalid', message, places.replicas);
  if (replicas < 1) yield badSize('A control plane needs at least one replica.');
  else if (replicas % 2 === 0 && !externalEtcd) {
    yield badSize('A control plane that runs etcd needs an odd number of replicas.');
  }

  const { type = 'RollingUpdate', maxSurge: written } = parseFields(
    STRATEGY,
    controlPlaneView.read(object).strategy,
  );
  const maxSurge = String(written ?? 1);
  const badStrategy = (message: string) => blocker('strategy-invalid', message, places.strategy);
  if (type !== 'RollingUpdate') yield badStrategy('The only strategy for a control plane is RollingUpdate.');
  if (maxSurge !== '0' && maxSurge !== '1') {
    yield badStrategy(
      "A control plane's maxSurge must be 0 or 1. Its controller would take a percentage for 0.",
    );
  }
  if (maxSurge === '0' && replicas < 3) {
    yield badStrategy('A control plane needs three replicas to roll with maxSurge 0. Set it to 1.');
  }
}

const needsEqualMinor = ({ bootstrapTemplate, object }: Group) =>
  bootstrapTemplate?.kind === 'KubeadmConfigTemplate' && !skipsPreflight(object, 'KubeadmVersionSkew');

/** See `ValidateUpdate` in controlplane/kubeadm/internal/webhooks/kubeadmcontrolplane.go. */
const IMMUTABLE = under(CLUSTER_CONFIGURATION, [
  'controlPlaneEndpoint',
  'certificatesDir',
  'caCertificateValidityPeriodDays',
  'networking',
  'clusterName',
  'kubernetesVersion',
]);

function immutableFields(changes: FieldChange[]): string[] {
  const fixed = changes
    .map(({ path }) => path)
    .filter((path) => IMMUTABLE.some((field) => isWithin(path, field)));
  const movesEtcd = changes.some(
    ({ path, before, after }) => path === `${ETCD}.external.endpoints` && !(before && after),
  );
  return movesEtcd ? [...fixed, `${ETCD}.external`] : fixed;
}

export const kubeadmPlanner: ControlPlanePlanner = {
  asksToUpdateInPlace: true,
  rolloutRules: CONTROL_PLANE,
  refineCauses: allowForInitMachine,
  // Its controller lists each difference from the spec here. Nothing else on a Machine shows its settings.
  hasOutdatedSettings: ({ object }) => conditionOf(object, 'UpToDate')?.message?.includes('KubeadmConfig'),
  immutableFields,
  checkSize,
  sizePaths: [`${ETCD}.external`],
  faultsIn,
  imagesOf,
  needsEqualMinor,
  serverDefaults: SERVER_DEFAULTS,
  templateDefaults: TEMPLATE_DEFAULTS,
  followUp: { path: CLUSTER_CONFIGURATION, plan: withKubeadm },
};
