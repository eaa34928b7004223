import { extname } from 'node:path';
import { report } from '../engine/history.js';
import { renderReport } from '../engine/render.js';
import { writeText } from '../inputs/text.js';
import type { Plan } from '../plan/plan.js';
import type { RunRecord } from '../plan/record.js';
import { messageOf, RefitError } from '../support/errors.js';
import { defineCommand, Exit } from './command.js';
import { clusterFlags, clusterOptionsFrom, textFlag, textOrJsonFlags } from './options.js';
import { tell } from './output.js';

export const command = defineCommand(
  (parser) =>
    parser
      .options({
        digest: {
          ...textFlag,
          describe: 'Which plan, as "refit history" lists it. The default is the last to run',
        },
        output: { ...textOrJsonFlags.output, choices: ['text', 'markdown', 'html', 'json'] as const },
        ...clusterFlags,
      })
      .example('$0 report -o html > report.html', 'Write the last run up for the change board'),
  async (argv) => {
    const { plan, record } = await report({ ...clusterOptionsFrom(argv), digest: argv.digest });
    process.stdout.write(await renderReport(plan, record, argv.output));
    return Exit.done;
  },
);

const FORMATS: Record<string, 'html' | 'markdown' | 'json'> = {
  '.html': 'html',
  '.htm': 'html',
  '.md': 'markdown',
  '.json': 'json',
};

export async function writeReport(path: string, plan: Plan, record: RunRecord): Promise<void> {
  const text = await renderReport(plan, record, FORMATS[extname(path).toLowerCase()]);
  await writeText(path, text).catch((cause) => {
    const message = `The report was not saved: ${messageOf(cause)} Write it again with "refit report".`;
    throw new RefitError('bad-input', message, { cause });
  });
  tell(`Saved the report to ${path}.`);
}
