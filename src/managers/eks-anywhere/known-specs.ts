const namesIn = (schema: z.ZodType) =>
  z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }) as JsonObject;

/** The add-ons' fields are those of pkg/api/v1alpha1 in EKS Anywhere. */
export function eksAnywhereSpecs(): KnownSpec[] {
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

import * as z from 'zod';
import { listOfMappings, mapping } from '../../api/specs/builders.js';
import type { KnownSpec } from '../../api/specs/cluster-api.js';
import { EksaKind } from '../../kube/kinds.js';
import type { JsonObject } from '../../support/json.js';
import { clusterSchema, datacenterSchema, machineSchema, templateSchema } from './schema.js';
