import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { z } from 'zod';
import {
  clusterSchema,
  datacenterSchema,
  machineSchema,
  templateSchema,
} from '../../src/managers/eks-anywhere/schema.js';
import { planTexts } from './scenario.js';

const upstream = process.env.REFIT_UPSTREAM;
const read = (...path) => readFileSync(join(upstream, ...path), 'utf8');

/** Every field with its type. Where a schema admits several types, or any, it is left open. */
function fieldsOf({ type, properties = {}, items }, path = 'spec') {
  return [
    `${path}: ${typeof type === 'string' ? type : 'open'}`,
    ...Object.entries(properties).flatMap(([name, field]) =>
      fieldsOf(name === 'helmValues' ? {} : field, `${path}.${name}`),
    ),
    ...(items ? fieldsOf(items, `${path}[]`) : []),
  ].sort();
}

describe.skipIf(!upstream)("against upstream's files", () => {
  test.each([
    ['clusters', clusterSchema],
    ['tinkerbelldatacenterconfigs', datacenterSchema],
    ['tinkerbellmachineconfigs', machineSchema],
    ['tinkerbelltemplateconfigs', templateSchema],
  ])('the fields of %s are those of the CRD', (plural, schema) => {
    const crd = parse(read('crds/eks-anywhere', `anywhere.eks.amazonaws.com_${plural}.yaml`));
    const ours = fieldsOf(z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' }));
    // That one is read only to say that it is not written.
    expect(ours.filter((field) => !/controlPlaneConfiguration.*maxUnavailable/.test(field))).toEqual(
      fieldsOf(crd.spec.versions[0].schema.openAPIV3Schema.properties.spec),
    );
  });

  test('every sample is read as unchanged, or refused for its true reason', () => {
    const folder = 'samples/eks-anywhere/clusters';
    const refusals = readdirSync(join(upstream, folder)).flatMap((name) => {
      const { errors, rounds } = planTexts(read(folder, name), read(folder, name));
      expect(rounds, name).toEqual([]);
      return errors.map(({ message }) => [name, message]);
    });
    expect(refusals).toEqual(
      [
        ['cluster_osimage_machine_config.yaml', 'needs AWSIamConfig/eksa-unit-test'],
        ['cluster_tinkerbell_api_server_cert_san_ip.yaml', 'spec.template.tasks is required'],
        ['cluster_tinkerbell_external_etcd.yaml', 'external etcd'],
        ['cluster_tinkerbell_single_node.yaml', 'up to Kubernetes 1.21 a cluster needs a worker group'],
      ].map(([name, reason]) => [name, expect.stringContaining(reason)]),
    );
  });
});
