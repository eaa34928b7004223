import { describeProblems } from '../applier/preconditions.js';
import { verify } from '../engine/apply.js';
import { readPlan } from '../plan/file.js';
import { plainText } from '../support/terminal.js';
import { count, listOf } from '../support/words.js';
import { defineCommand, Exit } from './command.js';
import {
  clusterFlags,
  currentFlags,
  digestFlags,
  fileFlags,
  planArgument,
  requireDigest,
  textOrJsonFlags,
} from './options.js';
import { printJson, warn } from './output.js';
import { configFlags } from './provider-options.js';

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
      .example('$0 verify plan.json', 'The day before the window: does the approved plan still hold?')
      .example('$0 verify plan.json --current snapshot.json', 'The same, against a snapshot'),
  async ({
    plan: path,
    digest,
    current,
    kubeconfig,
    context,
    output,
    filename,
    hardwareCsv,
    config,
    variables,
  }) => {
    const plan = await readPlan(path);
    requireDigest(plan, digest);
    const { problems, done, unchecked, untried } = await verify(plan, {
      current,
      kubeconfig,
      context,
      files: filename,
      hardwareCsv,
      config,
      variables: variables ? undefined : false,
      onWarning: warn,
    });
    if (unchecked.length > 0) warn(`Could not be read, and so not checked: ${listOf(unchecked)}.`);
    for (const writes of untried) warn(`The server was not asked about ${writes}.`);
    const holds = problems.length === 0;
    const verdict = `The plan still holds${unchecked.length + untried.length > 0 ? ' as far as it could be checked' : ''}, with ${done.length} of ${count(plan.steps.length, 'step')} done.`;
    if (output === 'json') printJson({ digest: plan.digest, holds, problems, done, unchecked, untried });
    else process.stdout.write(`${plainText(holds ? verdict : describeProblems(problems))}\n`);
    return holds ? Exit.done : Exit.refused;
  },
);
