import { existsSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { setOutput, summary } from '@actions/core';
import * as z from 'zod';
import { type PlanOptions, plan } from '../engine/plan.js';
import { writePlan } from '../plan/file.js';
import { isBlocked, type Plan } from '../plan/plan.js';
import { renderHtml } from '../render/html.js';
import { escapeMarkdown, renderMarkdown } from '../render/markdown.js';
import { oneLine } from '../render/terminal.js';
import { renderText } from '../render/text.js';
import { messageOf, RefitError } from '../support/errors.js';
import { COMMENT_FILE, COMMENT_LIMIT } from './comment.js';
import { annotate, flag, given, log, optional, readEnvironment } from './runner.js';

/**
 * Makes the plan, and returns whether it can be applied. It writes a comment even when planning fails, so that
 * the comment for an earlier commit is always replaced.
 */
export async function planStep(): Promise<boolean> {
  const { RUNNER_TEMP } = readEnvironment({ RUNNER_TEMP: given });
  const folder = await mkdtemp(join(RUNNER_TEMP, 'refit-'));
  setOutput('folder', folder);
  const publish = async (markdown: string) => {
    await writeFile(join(folder, COMMENT_FILE), markdown);
    await summary.addRaw(markdown).write();
  };

  let made: Plan;
  try {
    made = await plan(planOptions());
  } catch (error) {
    await publish(
      `### refit could not make a plan\n\nReason: ${escapeMarkdown(oneLine(messageOf(error)))}\n`,
    );
    throw error;
  }
  const file = join(folder, 'plan.json');
  await writePlan(file, made);
  await writeFile(join(folder, 'plan.html'), renderHtml(made));
  await publish(renderMarkdown(made, { limit: COMMENT_LIMIT }));
  const blocked = isBlocked(made);
  setOutput('plan', file);
  setOutput('digest', made.digest);
  setOutput('changes', made.steps.length > 0);
  setOutput('blocked', blocked);

  log(renderText(made, { color: true, width: 120 }));
  for (const { severity, code, message, location } of made.findings) {
    annotate(severity, message, location, code);
  }
  return !blocked;
}

function planOptions(): PlanOptions {
  const inputs = readEnvironment({
    INPUT_FILES: given,
    INPUT_AGAINST: z.enum(['base', 'cluster'], 'must be base or cluster'),
    INPUT_KUBECONFIG: optional,
    INPUT_CONTEXT: optional,
    INPUT_PRUNE_HARDWARE: flag,
    INPUT_ALLOW_CREATE: flag,
    INPUT_VARIABLES: flag,
    BASE_CHECKOUT: optional,
  });
  // Annotations need paths from the repository's root, which is where a step starts.
  const files = inputs.INPUT_FILES.split(/\s*\n\s*/).map((path) => relative('.', resolve(path)) || '.');
  return {
    files,
    current: inputs.INPUT_AGAINST === 'base' ? inBase(files, inputs.BASE_CHECKOUT) : undefined,
    kubeconfig: inputs.INPUT_KUBECONFIG,
    context: inputs.INPUT_CONTEXT,
    pruneHardware: inputs.INPUT_PRUNE_HARDWARE,
    allowCreate: inputs.INPUT_ALLOW_CREATE,
    variables: inputs.INPUT_VARIABLES ? undefined : false,
    onWarning: (message) => annotate('warning', message),
  };
}

/** The same paths in the base branch's checkout, leaving out files that the pull request adds. */
function inBase(files: string[], checkout: string | undefined): string[] {
  if (checkout === undefined) {
    throw new RefitError(
      'usage',
      'Only a pull request has a base branch. For other events, set against: cluster.',
    );
  }
  const paths = files.map((path) => join(checkout, path)).filter(existsSync);
  if (paths.length > 0) return paths;
  throw new RefitError(
    'usage',
    'None of the files is on the base branch, so there is nothing to compare them with.',
  );
}
