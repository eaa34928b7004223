import { createInterface } from 'node:readline/promises';
import { RefitError } from '../support/errors.js';

export const approveFlags = {
  'auto-approve': { type: 'boolean', describe: 'Do not ask first. Needed where there is no terminal' },
} as const;

/** Throws if there is no terminal on which to ask for approval. */
export function requireTerminal(): void {
  if (!process.stdin.isTTY) {
    throw new RefitError(
      'usage',
      'There is no terminal to ask for approval. Add --auto-approve to go ahead without it.',
    );
  }
}

export async function confirm(question: string): Promise<boolean> {
  requireTerminal();
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const answer = await Promise.race([
    terminal.question(`${question} Type "yes" to go ahead: `).catch(() => ''),
    closed,
  ]);
  terminal.close();
  return answer.trim().toLowerCase() === 'yes';
}
