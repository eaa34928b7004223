import { unfinishedPlan } from '../engine/history.js';
import { applyAsAsked } from './apply.js';
import { resumeFlags } from './apply-options.js';
import { defineCommand, Exit } from './command.js';
import { clusterChoiceFlags, clusterOptionsFrom } from './options.js';
import { print, tell } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({
        cluster: {
          ...clusterChoiceFlags.cluster,
          describe: 'If several plans are unfinished, the one with steps in this cluster',
        },
        ...resumeFlags,
      })
      .example(
        '$0 resume --window 4h --gate ./ceph-ok.sh',
        "Carry on the last shift's run, from any machine",
      ),
  async (argv) => {
    const choice = { clusters: argv.cluster, digest: argv.digest };
    const plan = await unfinishedPlan({ ...clusterOptionsFrom(argv), ...choice });
    if (plan) return applyAsAsked(plan, { ...argv, rehearse: false, current: undefined, fault: undefined });
    (argv.json ? tell : print)('Nothing to resume: no plan is unfinished.');
    return Exit.done;
  },
);
