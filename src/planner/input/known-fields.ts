import * as z from 'zod';
import { listOfMappings, mapping } from '../../api/specs/builders.js';
import { clusterApiSpecs, type KnownSpec, tinkerbellSpecs } from '../../api/specs/cluster-api.js';
import { EksaKind } from '../../kube/kinds.js';
import { type ResourceType, typeKey } from '../../kube/objects.js';
import {
  clusterSchema,
  datacenterSchema,
  machineSchema,
  templateSchema,
} from '../../managers/eks-anywhere/schema.js';
import type { JsonObject } from '../../support/json.js';
import { memoized } from '../../support/memoized.js';

const namesIn = (schema: z.ZodType) =>
  z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as JsonObject;

/** The add-ons' fields are those of pkg/api/v1alpha1 in EKS Anywhere. */
function eksAnywhereSpecs(): KnownSpec[] {
  const oidc = mapping('clientId groupsClaim groupsPrefix issuerUrl usernameClaim usernamePrefix', {
    requiredClaims: listOfMappings('claim value'),
  });
  const awsIam = mapping('awsRegion backendMode partition', {
    mapRoles: listOfMappings('roleARN username groups'),
    mapUsers: listOfMappings('userARN username groups'),
  });
  const flux = mapping('branch clusterConfigPath systemNamespace', {
    git: mapping('repositoryUrl sshKeyAlgorithm'),
    github: mapping('owner personal repository'),
  });
  return [
    [EksaKind.cluster, namesIn(clusterSchema)],
    [EksaKind.datacenterConfig, namesIn(datacenterSchema)],
    [EksaKind.machineConfig, namesIn(machineSchema)],
    [EksaKind.templateConfig, namesIn(templateSchema)],
    [EksaKind.oidcConfig, oidc],
    [EksaKind.awsIamConfig, awsIam],
    [EksaKind.fluxConfig, flux],
  ];
}

const specsIn = memoized((version): KnownSpec[] => {
  if (version === 'v1alpha1') return eksAnywhereSpecs();
  if (version === 'v1beta1') return [...clusterApiSpecs(version), ...tinkerbellSpecs()];
  return version === 'v1beta2' ? clusterApiSpecs(version) : [];
});

/** The fields that refit itself knows a kind's spec to have, for where no CRD says. */
export function knownSpec(type: ResourceType): JsonObject | undefined {
  return specsIn(type.version ?? '').find(([each]) => typeKey(each) === typeKey(type))?.[1];
}

export function knownVersions(type: ResourceType): string[] {
  return ['v1alpha1', 'v1beta1', 'v1beta2'].filter((version) => knownSpec({ ...type, version }));
}
