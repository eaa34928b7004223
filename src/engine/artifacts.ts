import type { Verification } from '../applier/verify.js';
import { blocker, type Finding, warning } from '../plan/finding.js';
import type { Plan } from '../plan/plan.js';
import { type ArtifactCheck, checkArtifacts } from '../repository/artifacts.js';
import { uniqueBy } from '../support/collections.js';
import type { ChartOptions } from './options.js';
import { loginFromEnvironment } from './stack.js';

/** Asks for what the unfinished steps download, and adds the answers to a verification. */
export async function withArtifactsChecked(
  verification: Verification,
  { steps, mirrors }: Plan,
  { registryLogin: login = loginFromEnvironment() }: Pick<ChartOptions, 'registryLogin'>,
): Promise<Verification> {
  const done = new Set(verification.done);
  const needed = steps.filter(({ id }) => !done.has(id)).flatMap(({ artifacts = [] }) => artifacts);
  const distinct = uniqueBy(needed, ({ reference, mirror = reference }) => mirror);
  const artifacts = await checkArtifacts(distinct, { mirrors, login, env: process.env });
  return {
    ...verification,
    artifacts,
    readiness: [...verification.readiness, ...artifacts.flatMap(findingsOf)],
  };
}

function findingsOf({ type, reference, mirror, status, detail }: ArtifactCheck): Finding[] {
  const subject = `The ${type} ${mirror ?? reference}`;
  switch (status) {
    case 'found':
      return [];
    case 'missing':
      return [
        blocker(
          'artifact-missing',
          `${subject} is not there. ${mirror ? `Copy it from ${reference}` : 'Upload it, or correct the files'}.`,
        ),
      ];
    case 'unknown':
      return [blocker('artifact-unconfirmed', `${subject} could not be found from this machine: ${detail}.`)];
    case 'unasked':
      return [warning('readiness-unchecked', `${subject} was not asked for, since ${detail}.`)];
  }
}
