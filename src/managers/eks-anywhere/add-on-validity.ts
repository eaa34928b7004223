import { parseDocument } from 'yaml';
import { EksaKind } from '../../kube/kinds.js';
import { isType } from '../../kube/objects.js';
import { blocker, type Finding } from '../../plan/finding.js';
import { revealed } from '../../planner/secrets.js';
import { listOf } from '../../support/words.js';
import type { ClusterSpec } from './schema.js';
import { type Config, isEdited, isSelfManaged, placeOf, type Specs, type Subject } from './specs.js';
import type { Fault } from './validity.js';
import { eksaClusterView } from './views.js';

// These mirror clusterConfigValidations in pkg/api/v1alpha1/cluster.go, and oidcconfig.go beside it.

const POLICY_MODES = ['default', 'always', 'never'];
const IDENTITY_KINDS: string[] = [EksaKind.oidcConfig.kind, EksaKind.awsIamConfig.kind];
const GITOPS_KINDS: string[] = [EksaKind.fluxConfig.kind, 'GitOpsConfig'];
const OIDC_FLAG = /^oidc-(issuer-url|client-id|required-claim|(groups|username)-(claim|prefix))$/;

export function* cniFaults({ object, spec }: Config<ClusterSpec>): Generator<Fault> {
  const { cilium = {}, kindnetd } = spec.clusterNetwork?.cniConfig ?? {};
  const mode = cilium.policyEnforcementMode;
  // These are read as written, since defaulting replaces `cni` with `cniConfig`.
  const { cni, cniConfig } = eksaClusterView.read(object);
  const field = 'clusterNetwork.cniConfig.cilium';
  if (cni && cniConfig) yield ['clusterNetwork.cni', 'cni and cniConfig exclude each other; remove cni'];
  if (kindnetd || (cni && !['cilium', 'cilium-enterprise'].includes(cni)))
    yield ['clusterNetwork.cniConfig', 'cilium is the only plugin for bare metal'];
  if (mode && !POLICY_MODES.includes(mode))
    yield [`${field}.policyEnforcementMode`, `policyEnforcementMode must be one of ${listOf(POLICY_MODES)}`];
  if (mode && cilium.skipUpgrade)
    yield [`${field}.policyEnforcementMode`, 'policyEnforcementMode cannot be set along with skipUpgrade'];
  if (cilium.routingMode === 'direct' && !cilium.ipv4NativeRoutingCIDR)
    yield [`${field}.routingMode`, 'routingMode direct needs ipv4NativeRoutingCIDR'];
}

export function* addOnFaults(specs: Specs): Generator<Fault> {
  const { object, spec } = specs.cluster;
  const identityKinds = spec.identityProviderRefs?.map(({ kind = '' }) => kind) ?? [];
  const flags = Object.keys(spec.controlPlaneConfiguration.apiServerExtraArgs ?? {}).filter((flag) =>
    OIDC_FLAG.test(flag),
  );
  if (identityKinds.some((kind) => !IDENTITY_KINDS.includes(kind)))
    yield [
      'identityProviderRefs',
      `the kind of each of identityProviderRefs must be ${IDENTITY_KINDS.join(' or ')}`,
    ];
  if (flags.length > 0 && identityKinds.includes(EksaKind.oidcConfig.kind))
    yield [
      'controlPlaneConfiguration.apiServerExtraArgs',
      `the OIDCConfig sets ${listOf(flags)}; remove that from apiServerExtraArgs`,
    ];
  if (spec.gitOpsRef && !(spec.gitOpsRef.name && GITOPS_KINDS.includes(spec.gitOpsRef.kind ?? '')))
    yield ['gitOpsRef', `gitOpsRef needs a name, and the kind ${GITOPS_KINDS.join(' or ')}`];
  if (eksaClusterView.read(object).podIamConfig && !spec.podIamConfig)
    yield ['podIamConfig', 'podIamConfig needs a serviceAccountIssuer'];
  if ((spec.packages?.controller ?? spec.packages?.cronjob) && !isSelfManaged(specs))
    yield ['packages', 'only a management cluster sets packages.controller and packages.cronjob'];
}

/** Only a new or edited OIDCConfig is checked, since a stored one has passed the webhook. */
export function* oidcFaults(config: Config): Generator<Fault> {
  if (!isType(config.object, EksaKind.oidcConfig) || !isEdited(config)) return;
  const { clientId, issuerUrl, requiredClaims } = config.spec;
  if (!clientId) yield ['clientId', 'clientId must be set'];
  if (!String(issuerUrl).startsWith('https://')) yield ['issuerUrl', 'issuerUrl must be an https URL'];
  if (Array.isArray(requiredClaims) && requiredClaims.length > 1)
    yield ['requiredClaims', 'requiredClaims takes one claim at most'];
}

/** The webhook asks only that it be YAML. */
export function checkAuditPolicy({ context, desired: { cluster } }: Subject): Finding[] {
  const content = cluster.spec.controlPlaneConfiguration.auditPolicyContent;
  if (!content || parseDocument(revealed(context, content), { uniqueKeys: false }).errors.length === 0)
    return [];
  const place = placeOf(cluster, 'spec', 'controlPlaneConfiguration', 'auditPolicyContent');
  return [blocker('spec-invalid', 'auditPolicyContent is not valid YAML.', place)];
}
