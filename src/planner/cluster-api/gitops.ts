import { objectName } from '../../kube/objects.js';
import { blocker, type Finding, type FindingPlace } from '../../plan/finding.js';
import type { Round } from '../change.js';
import { placeIn, type Scope } from './edits.js';
import type { ResolvedTemplate } from './templates.js';

/** Flux applies a merge as it stands, all at once. */
export function checkOneMerge(rounds: Round[], place: FindingPlace): Finding[] {
  if (rounds.length < 2) return [];
  const commits = rounds.map((round, index) => `(${index + 1}) ${describeCommit(round)}`);
  const message = `Flux would apply this change at once, and it needs ${rounds.length} rounds. Commit and apply them one by one: ${commits.join('; ')}.`;
  return [blocker('gitops-several-rounds', message, place)];
}

function describeCommit({ groups }: Round): string {
  const sizes = groups
    .filter(({ replicas }) => replicas.from !== replicas.to)
    .map(({ target, replicas }) => `${target.group ?? 'the control plane'} to ${replicas.to}`);
  const scaling = sizes.length > 0 ? [`scale ${sizes.join(', ')}`] : [];
  const rolling =
    groups.some(({ roll }) => roll) || sizes.length === 0 ? ['every edit that does not scale'] : [];
  return [...scaling, ...rolling].join(', with ');
}

export function checkTemplatesCommitted(
  scope: Scope,
  templates: ResolvedTemplate[],
  cluster: string,
): Finding[] {
  return templates
    .filter(({ wanted, name }) => name !== wanted.name)
    .map(({ wanted, name }) => {
      const message = `Flux would write ${objectName(wanted)} under that name, which replaces no machine if it is accepted at all. Commit it under a new name, such as ${name}, along with every reference to it.`;
      return blocker(
        'gitops-template-edited',
        message,
        placeIn(scope.documentFor(wanted), 'metadata.name', cluster),
      );
    });
}
