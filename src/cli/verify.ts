import { describeProblems } from '../applier/preconditions.js';
import type { Verification } from '../applier/verify.js';
import { verify } from '../engine/verify.js';
import { readPlan } from '../plan/file.js';
import { isBlocked, type Plan } from '../plan/plan.js';
import { SEVERITY_WORDS } from '../render/view/findings.js';
import { sortedBy } from '../support/collections.js';
import { count, listOf } from '../support/words.js';
import { defineCommand, Exit } from './command.js';
import {
  artifactFlags,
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
        ...artifactFlags,
        ...textOrJsonFlags,
        ...fileFlags,
        ...configFlags,
        ...clusterFlags,
      })
      .example('$0 verify plan.json', 'Check that an approved plan still matches the cluster')
      .example('$0 verify plan.json --check-artifacts', 'The same, and check that the mirror is filled')
      .example('$0 verify plan.json --current snapshot.json', 'The same, against a snapshot'),
  async (argv) => {
    const plan = await readPlan(argv.plan);
    requireDigest(plan, argv.digest);
    const options = { ...inputOptionsFrom(argv), current: argv.current, checkArtifacts: argv.checkArtifacts };
    const verification = await verify(plan, options);
    const { problems, done, unchecked, untried, readiness } = verification;
    if (unchecked.length > 0) warn(`Could not be read, and so not checked: ${listOf(unchecked)}.`);
    for (const writes of untried) warn(`The server was not asked about ${writes}.`);
    const holds = problems.length === 0;
    const ready = holds && !isBlocked({ findings: readiness });
    const verdict = `The plan still holds${unchecked.length + untried.length > 0 ? ' as far as it could be checked' : ''}, with ${done.length} of ${count(plan.steps.length, 'step')} done.`;
    if (argv.output === 'json') printJson({ digest: plan.digest, holds, ready, ...verification });
    else
      print([holds ? verdict : describeProblems(problems), ...readinessLines(verification, plan)].join('\n'));
    return ready ? Exit.done : Exit.refused;
  },
);

function readinessLines({ problems, done, readiness, artifacts }: Verification, { steps }: Plan): string[] {
  const errors = readiness.filter(({ severity }) => severity === 'error').length;
  const isClear = errors === 0 && problems.length === 0 && done.length < steps.length;
  const found = artifacts?.filter(({ status }) => status === 'found');
  return [
    ...(artifacts ? [`Found ${found?.length} of ${count(artifacts.length, 'artifact')}.`] : []),
    ...(errors > 0 ? [`Not ready: ${count(errors, 'thing')} would stop the window.`] : []),
    ...(isClear ? ['Nothing was found that would stop the window.'] : []),
    ...sortedBy(readiness, ({ severity }) => severity).map(
      ({ severity, code, message }) => `  ${SEVERITY_WORDS[severity]} ${code}: ${message}`,
    ),
  ];
}
