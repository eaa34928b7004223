// Each folder under REFIT_RECORDINGS is one edit, with what the real controllers did about it.
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { isBlocked, plan, rehearse } from '../../src/index.js';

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

const groupOf = (step) => step.group ?? 'control-plane';
const stepsOf = (made, kind) => made.steps.filter((step) => step.kind === kind);
const errorsOf = (made) => made.findings.filter(({ severity }) => severity === 'error');

describe.skipIf(!REFIT_RECORDINGS).each(['eks-anywhere', 'cluster-api'])('%s', (manager) => {
  test.each(REFIT_RECORDINGS ? recordingsOf(manager) : [])('$name', async (real) => {
    const made = await plan({ files: [real.desired], current: [real.current], variables: false });
    if (real.refused || real.stalled) return expect(isBlocked(made), real.message ?? real.note).toBe(true);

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
    // Under GitOps a rehearsal has nobody to merge.
    if (made.steps.length > 0 && !made.clusters.some(({ gitOps }) => gitOps))
      expect(await rehearse(made)).toMatchObject({ outcome: 'done' });
  });
});
