import { parseDocument } from 'yaml';
import { EksaKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { revealed } from '../../planner/secrets.js';
import { listAt, textAt, valueAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { Rule } from './rule.js';
import type { ClusterSpec } from './schema.js';
import { type Config, isEdited, isSelfManaged, placeOf, type Specs } from './specs.js';
import type { Subject } from './subject.js';

// These mirror clusterConfigValidations in pkg/api/v1alpha1/cluster.go, and oidcconfig.go beside it.

const POLICY_MODES = ['default', 'always', 'never'];
const IDENTITY_KINDS: string[] = [EksaKind.oidcConfig.kind, EksaKind.awsIamConfig.kind];
const GITOPS_KINDS: string[] = [EksaKind.fluxConfig.kind, 'GitOpsConfig'];
const OIDC_FLAG = /^oidc-(issuer-url|client-id|required-claim|(groups|username)-(claim|prefix))$/;

export function cniRules({ object, spec }: Config<ClusterSpec>): Rule[] {
  const { cilium = {}, kindnetd } = spec.clusterNetwork?.cniConfig ?? {};
  const mode = cilium.policyEnforcementMode;
  // Defaulting has replaced it in the spec.
  const cni = textAt(object, 'spec.clusterNetwork.cni');
  const field = 'clusterNetwork.cniConfig.cilium';
  return [
    [
      cni && valueAt(object, 'spec.clusterNetwork.cniConfig'),
      'clusterNetwork.cni',
      'cni and cniConfig exclude each other; remove cni',
    ],
    [
      kindnetd || (cni && !['cilium', 'cilium-enterprise'].includes(cni)),
      'clusterNetwork.cniConfig',
      'cilium is the only plugin for bare metal',
    ],
    [
      mode && !POLICY_MODES.includes(mode),
      `${field}.policyEnforcementMode`,
      `policyEnforcementMode must be one of ${listOf(POLICY_MODES)}`,
    ],
    [
      mode && cilium.skipUpgrade,
      `${field}.policyEnforcementMode`,
      'policyEnforcementMode cannot be set along with skipUpgrade',
    ],
    [
      cilium.routingMode === 'direct' && !cilium.ipv4NativeRoutingCIDR,
      `${field}.routingMode`,
      'routingMode direct needs ipv4NativeRoutingCIDR',
    ],
  ];
}

export function addOnRules(specs: Specs): Rule[] {
  const { object, spec } = specs.cluster;
  const identityKinds = spec.identityProviderRefs?.map(({ kind = '' }) => kind) ?? [];
  const flags = Object.keys(spec.controlPlaneConfiguration.apiServerExtraArgs ?? {}).filter((flag) =>
    OIDC_FLAG.test(flag),
  );
  return [
    [
      identityKinds.some((kind) => !IDENTITY_KINDS.includes(kind)),
      'identityProviderRefs',
      `the kind of each of identityProviderRefs must be ${IDENTITY_KINDS.join(' or ')}`,
    ],
    [
      flags.length > 0 && identityKinds.includes(EksaKind.oidcConfig.kind),
      'controlPlaneConfiguration.apiServerExtraArgs',
      `the OIDCConfig sets ${listOf(flags)}; remove that from apiServerExtraArgs`,
    ],
    [
      spec.gitOpsRef && !(spec.gitOpsRef.name && GITOPS_KINDS.includes(spec.gitOpsRef.kind ?? '')),
      'gitOpsRef',
      `gitOpsRef needs a name, and the kind ${GITOPS_KINDS.join(' or ')}`,
    ],
    [
      valueAt(object, 'spec.podIamConfig') && !spec.podIamConfig,
      'podIamConfig',
      'podIamConfig needs a serviceAccountIssuer',
    ],
    [
      (spec.packages?.controller ?? spec.packages?.cronjob) && !isSelfManaged(specs),
      'packages',
      'only a management cluster sets packages.controller and packages.cronjob',
    ],
  ];
}

/** One that is stored has passed the webhook. */
export function oidcRules(config: Config): Rule[] {
  if (!isType(config.object, EksaKind.oidcConfig) || !isEdited(config)) return [];
  const { spec } = config;
  return [
    [!spec.clientId, 'clientId', 'clientId must be set'],
    [!textAt(spec, 'issuerUrl')?.startsWith('https://'), 'issuerUrl', 'issuerUrl must be an https URL'],
    [listAt(spec, 'requiredClaims').length > 1, 'requiredClaims', 'requiredClaims takes one claim at most'],
  ];
}

/** The webhook asks only that it be YAML. */
export function checkAuditPolicy({ context, desired: { cluster } }: Subject): Finding[] {
  const content = cluster.spec.controlPlaneConfiguration.auditPolicyContent;
  if (!content || parseDocument(revealed(context, content), { uniqueKeys: false }).errors.length === 0)
    return [];
  const place = placeOf(cluster, 'spec', 'controlPlaneConfiguration', 'auditPolicyContent');
  return [blocker('spec-invalid', 'auditPolicyContent is not valid YAML.', place)];
}
