import { snapshot } from '../engine/snapshot.js';
import { writeSnapshot } from '../observe/snapshot-file.js';
import { count } from '../support/words.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, textFlag } from './options.js';
import { tell, warn } from './output.js';
import { checkOutputPath } from './output-path.js';

export const command = defineCommand(
  (parser) =>
    parser
      .option('out', { ...textFlag, demandOption: true, describe: 'The file to write' })
      .options(clusterFlags)
      .example('$0 snapshot --out snapshot.json', 'Save the state, then plan with --current snapshot.json'),
  async (argv) => {
    const { out, kubeconfig } = argv;
    await checkOutputPath({ flag: 'out', path: out, inputs: [kubeconfig], isSnapshot: true });
    const taken = await snapshot(clusterOptionsFrom(argv));
    await writeSnapshot(out, taken);
    for (const type of taken.unreadable) warn(`you may not read ${type}, so the snapshot lacks it.`);
    tell(`Saved ${count(taken.objects.length, 'object')} to ${out}.`);
    return Exit.done;
  },
);
