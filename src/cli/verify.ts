import { describeProblems } from '../applier/preconditions.js';
import { verify } from '../engine/apply.js';
import { readPlan } from '../plan/file.js';
import { count, listOf } from '../support/words.js';
import { defineCommand, Exit } from './command.js';
import {
  clusterFlags,
  configFlags,
  currentFlags,
  digestFlags,
  fileFlags,
  inputOptionsFrom,
  planArgument,
  requireDigest,
  textOrJsonFlags,
} from './options.js';
import { print, printJson, warn } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .positional('plan', planArgument)
      .options({
        ...digestFlags,
        ...currentFlags,
        ...textOrJsonFlags,
        ...fileFlags,
        ...configFlags,
        ...clusterFlags,
      })
      .example('$0 verify plan.json', 'Check that an approved plan still matches the cluster')
      .example('$0 verify plan.json --current snapshot.json', 'The same, against a snapshot'),
  async (argv) => {
    const plan = await readPlan(argv.plan);
    requireDigest(plan, argv.digest);
    const options = { ...inputOptionsFrom(argv), current: argv.current };
    const { problems, done, unchecked, untried } = await verify(plan, options);
    if (unchecked.length > 0) warn(`Could not be read, and so not checked: ${listOf(unchecked)}.`);
    for (const writes of untried) warn(`The server was not asked about ${writes}.`);
    const holds = problems.length === 0;
    const verdict = `The plan still holds${unchecked.length + untried.length > 0 ? ' as far as it could be checked' : ''}, with ${done.length} of ${count(plan.steps.length, 'step')} done.`;
    if (argv.output === 'json') printJson({ digest: plan.digest, holds, problems, done, unchecked, untried });
    else print(holds ? verdict : describeProblems(problems));
    return holds ? Exit.done : Exit.refused;
  },
);
