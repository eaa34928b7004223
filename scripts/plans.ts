// Regenerates plans/: the schema, and a plan for each example. The files of a format are written once, when its
// version first appears, and stand for what users have saved. `--freeze` rewrites them, for a format not yet released.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Kind } from '../src/kube/kinds.js';
import { HOME_NAMESPACE } from '../src/model/plan-marks.js';
import { observeCluster } from '../src/observe/cluster.js';
import { planJsonSchema } from '../src/plan/json-schema.js';
import { PLAN_FORMAT_VERSION } from '../src/plan/plan.js';
import { exampleFiles, planOn } from '../test/support/operator.js';
import { memoryWorld } from '../test/support/world.js';
import { EXAMPLES, savedPlanOf, savedSchema } from './saved-plans.js';

/** The upgrade example, cut down to a control plane and the GPU group, each of one host. */
function trimmed(text: string): string {
  return text
    .replace(/ {4}- name: (general|storage)\n(?: {6}.*\n)+/g, '')
    .replace(/---\n(?:.*\n){3} {2}name: prod-(general|storage)\n(?:(?!---).*\n)+/g, '')
    .replace(/count: 3/g, 'count: 1')
    .replace(/^(n-|st-|cp-0[23]|gpu-0[23]).*\n/gm, '');
}

async function freeze(folder: string): Promise<void> {
  const world = await memoryWorld({
    files: exampleFiles('upgrade/current', trimmed),
    minors: ['1.33', '1.34'],
  });
  const snapshot = await observeCluster(world.api);
  const { plan, apply } = await planOn(world, exampleFiles('upgrade/desired', trimmed));
  const { outcome, message } = await apply();
  if (outcome !== 'done') throw new Error(message);
  const journal = await world.api.get({
    ...Kind.configMap,
    namespace: HOME_NAMESPACE,
    name: 'journal.eksa-system.prod',
  });
  if (!journal) throw new Error('The run left no journal.');
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries({
    plan,
    snapshot,
    journal,
    'plan.schema': planJsonSchema(),
  })) {
    writeFileSync(`${folder}/${name}.json`, `${JSON.stringify(content)}\n`);
  }
}

const { values } = parseArgs({ options: { freeze: { type: 'boolean' } } });

writeFileSync('plans/plan.schema.json', savedSchema());
for (const example of EXAMPLES) writeFileSync(`plans/${example}.json`, await savedPlanOf(example));

const frozen = `plans/formats/${PLAN_FORMAT_VERSION}`;
if (values.freeze || !existsSync(frozen)) await freeze(frozen);
else console.log(`${frozen} is frozen, and was left as it is.`);
