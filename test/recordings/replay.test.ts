// Each folder under REFIT_RECORDINGS is one edit, with what the real controllers did about it.

import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isBlocked, plan, rehearse } from '../../src/index.js';
import { testCrds } from '../crds/definitions.js';

const { REFIT_RECORDINGS } = process.env;

function recordingsOf(manager) {
  const root = join(REFIT_RECORDINGS, manager);
  return readdirSync(root)
    .filter((name) => !name.startsWith('_'))
    .map((name) => {
      const outcome = JSON.parse(readFileSync(join(root, name, 'outcome.json'), 'utf8'));
      return {
        ...outcome,
        name,
        desired: join(root, name, 'desired'),
        current: resolve(root, name, outcome.current),
      };
    });
}

/** The recorded objects come without their CRDs, which a plan against the cluster would read. */
const crds = join(tmpdir(), `refit-crds-${process.pid}.json`);
beforeAll(() => writeFileSync(crds, JSON.stringify({ kind: 'List', items: testCrds('v1beta2') })));
afterAll(() => rmSync(crds));

/** Refused by a webhook's own logic or a feature gate. Plan copies neither, and `verify` asks the server. */
const LEFT_TO_THE_SERVER = [
  'plain-bad-cidr',
  'plain-cp-etcd-bad-tag',
  'plain-cp-expiry-over-validity',
  'plain-cp-health-timeout-one-side',
  'plain-cp-naming-no-random',
  'plain-md-bad-preflight-name',
  'plain-md-taints-gate-off',
];
/** Accepted, and then the new Machine never got its bootstrap data. */
const NEVER_JOINS = ['flux-md-version-removed'];

const groupOf = (step) => step.group ?? 'control-plane';
const stepsOf = (made, kind) => made.steps.filter((step) => step.kind === kind);
const errorsOf = (made) => made.findings.filter(({ severity }) => severity === 'error');

describe.skipIf(!REFIT_RECORDINGS).each(['eks-anywhere', 'cluster-api'])('%s', (manager) => {
  test.each(REFIT_RECORDINGS ? recordingsOf(manager) : [])('$name', async (real) => {
    const made = await plan({ files: [real.desired], current: [real.current, crds], variables: false });
    if (LEFT_TO_THE_SERVER.includes(real.name))
      return expect(made.steps.flatMap(({ writes }) => writes)).not.toEqual([]);
    if (real.refused || real.stalled || NEVER_JOINS.includes(real.name))
      return expect(isBlocked(made), real.message ?? real.note).toBe(true);

    expect(errorsOf(made)).toEqual([]);
    const rollouts = stepsOf(made, 'nodes.rollout');
    const certain = rollouts.filter(({ certainty }) => certainty === 'certain');
    expect(rollouts.map(groupOf), 'a rollout was missed').toEqual(expect.arrayContaining(real.rolled));
    expect(real.rolled, 'a rollout is falsely certain').toEqual(expect.arrayContaining(certain.map(groupOf)));
    if (manager === 'cluster-api') {
      const sizes = stepsOf(made, 'nodes.scale').map((step) => [groupOf(step), step.to]);
      expect(Object.fromEntries(sizes)).toEqual(real.resized ?? {});
    }
    if (real.name.endsWith('unchanged')) expect(made.steps).toEqual([]);
    if (made.steps.length > 0) expect(await rehearse(made)).toMatchObject({ outcome: 'done' });
  });
});
