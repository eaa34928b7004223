import { exportFiles } from '../engine/export.js';
import { count, listOf } from '../support/words.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, textFlag, textOrJsonFlags } from './options.js';
import { print, printJson, warn } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({
        out: { ...textFlag, demandOption: true, describe: 'A new or empty folder for the files' },
        reveal: {
          type: 'boolean',
          describe: 'Write commands and other hidden text as they are, for other tools',
        },
        ...textOrJsonFlags,
        ...clusterFlags,
      })
      .example('$0 export --out site', 'Adopt a running site, then edit the files and plan with -f site'),
  async (argv) => {
    const result = await exportFiles({ ...clusterOptionsFrom(argv), out: argv.out, reveal: argv.reveal });
    const { files, clusters, hosts, withKeptText, differences } = result;
    if (differences.length > 0)
      warn(
        `the clusters are not yet as their specs say, so a plan of these files is not empty:\n  ${differences.join('\n  ')}`,
      );
    if (withKeptText.length > 0)
      warn(
        `the hidden text of ${listOf(withKeptText)} is written as "(kept)", which only refit understands. For other tools, export with --reveal.`,
      );
    if (argv.output === 'json') printJson(result);
    else
      print(
        [`Exported ${count(clusters.length, 'cluster')} and ${count(hosts, 'host')}:`, ...files].join('\n  '),
      );
    return Exit.done;
  },
);
