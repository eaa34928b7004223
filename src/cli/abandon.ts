import type { Abandonment } from '../applier/abandon.js';
import { abandon } from '../engine/runs.js';
import { plainText } from '../support/terminal.js';
import { defineCommand, Exit } from './command.js';
import { approveFlags, confirm } from './confirm.js';
import { clusterChoiceFlags, clusterFlags } from './options.js';
import { tell, warn } from './output.js';
import { lockFlags } from './running.js';
import { durationFlag } from './times.js';

function describe(abandonments: readonly Abandonment[]): string {
  if (abandonments.length === 0) return 'No cluster bears a mark of refit.';
  const lines = abandonments.flatMap(({ cluster, consequences }) => [
    `Without refit's holds and brakes, in ${cluster}:`,
    ...(consequences.length > 0 ? consequences : ['Nothing will roll.']).map((line) => `  ${line}`),
  ]);
  return lines.join('\n');
}

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...clusterChoiceFlags, ...approveFlags, ...lockFlags, ...clusterFlags })
      .example(
        '$0 abandon --cluster prod',
        'See what would roll in prod, then hand it back to its controllers',
      ),
  async ({ kubeconfig, context, cluster: clusters, autoApprove, lockTimeout }) => {
    const approve = async (abandonments: Abandonment[]) => {
      process.stdout.write(`${plainText(describe(abandonments))}\n`);
      return abandonments.length === 0 || autoApprove || confirm('Remove the marks?');
    };
    const options = {
      kubeconfig,
      context,
      clusters,
      onWarning: warn,
      lockTimeout: durationFlag('lock-timeout', lockTimeout),
    };
    const isDone = await abandon({ ...options, approve });
    tell(isDone ? 'Done.' : 'Nothing was changed.');
    return isDone ? Exit.done : Exit.failed;
  },
);
