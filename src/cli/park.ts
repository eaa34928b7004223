import { park } from '../engine/runs.js';
import { defineCommand, Exit } from './command.js';
import { clusterChoiceFlags, clusterFlags, clusterOptionsFrom } from './options.js';
import { print } from './output.js';
import { EXIT_OF_OUTCOME, printOutcome, runFlags, runOptionsFrom, watchByLine } from './running.js';
import { listenForSignals } from './signals.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({ ...clusterChoiceFlags, ...runFlags, ...clusterFlags })
      .example(
        '$0 park',
        'After a crash: finish the hosts that are moving, and leave every group at full strength',
      )
      .example('$0 park --gate ./ceph-ok.sh', 'The same, with the gate that the run had'),
  async (argv) => {
    const watcher = watchByLine({ steps: [], clusters: [] }, argv.json);
    const options = {
      ...runOptionsFrom(argv),
      ...listenForSignals(watcher, { isParking: true }),
      onEvent: watcher.onEvent,
    };
    const results = await park({ ...options, ...clusterOptionsFrom(argv), clusters: argv.cluster });
    if (results.length === 0 && !argv.json) print('Nothing to park: no run has left a cluster moving.');
    for (const result of results) printOutcome(result, argv.json);
    const failure = results.find(({ outcome }) => outcome !== 'parked' && outcome !== 'done');
    return failure ? EXIT_OF_OUTCOME[failure.outcome] : Exit.done;
  },
);
