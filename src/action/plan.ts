import { existsSync, realpathSync } from 'node:fs';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { setOutput, summary } from '@actions/core';
import * as z from 'zod';
import { plan } from '../engine/plan.js';
import { writePlan } from '../plan/file.js';
import type { Finding } from '../plan/finding.js';
import { isBlocked } from '../plan/plan.js';
import { renderHtml } from '../render/html.js';
import { escapeMarkdown, renderMarkdown } from '../render/markdown.js';
import { oneLine } from '../render/terminal.js';
import { renderText } from '../render/text.js';
import { readFleetDocument } from '../sites/document.js';
import { verdictOf } from '../sites/fleet-plan.js';
import { writeFleetPlan } from '../sites/folder.js';
import { planFleet } from '../sites/plan.js';
import { renderFleetPlan } from '../sites/render.js';
import { badInput, messageOf, RefitError } from '../support/errors.js';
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

  let made: Planned;
  try {
    const { fleet, ...inputs } = readInputs();
    made = await (fleet === undefined ? planSite(inputs, folder) : planSites(fleet, inputs, folder));
  } catch (error) {
    await publish(
      `### refit could not make a plan\n\nReason: ${escapeMarkdown(oneLine(messageOf(error)))}\n`,
    );
    throw error;
  }
  await publish(made.markdown);
  for (const name of ['plan', 'digest', 'changes', 'blocked'] as const) setOutput(name, made[name]);
  log(made.text);
  for (const { severity, code, message, location } of made.findings)
    annotate(severity, message, location, code);
  return !made.blocked;
}

/** The first four are the Action's outputs. */
interface Planned {
  plan: string;
  digest: string;
  changes: boolean;
  blocked: boolean;
  markdown: string;
  text: string;
  findings: Finding[];
}

type Inputs = Omit<ReturnType<typeof readInputs>, 'fleet'>;

const LOG_STYLE = { color: true, width: 120 };

async function planSite({ files, base, ...options }: Inputs, folder: string): Promise<Planned> {
  const made = await plan({
    ...options,
    files,
    current: base === undefined ? undefined : inBase(files, base),
  });
  const file = join(folder, 'plan.json');
  await writePlan(file, made);
  await writeFile(join(folder, 'plan.html'), renderHtml(made));
  return {
    plan: file,
    digest: made.digest,
    changes: made.steps.length > 0,
    blocked: isBlocked(made),
    markdown: renderMarkdown(made, { limit: COMMENT_LIMIT }),
    text: renderText(made, LOG_STYLE),
    findings: made.findings,
  };
}

/** A site that is unknown fails the check as a blocked one does. The notes of every site would bury their errors. */
async function planSites(file: string, { base, ...options }: Inputs, folder: string): Promise<Planned> {
  if (base === undefined) await refuseKubeconfigsInCheckout(file);
  const made = await planFleet(file, { ...options, current: base && join(base, dirname(file)) });
  await writeFleetPlan(folder, made);
  const verdicts = made.sites.map(verdictOf);
  const findings = made.sites.flatMap(({ name, plan }) =>
    (plan?.findings ?? []).map((finding) => ({ ...finding, message: `${name}: ${finding.message}` })),
  );
  return {
    plan: folder,
    digest: made.digest,
    changes: made.sites.some((site) => site.plan?.steps.length),
    blocked: verdicts.includes('blocked') || verdicts.includes('unknown'),
    markdown: await renderFleetPlan(made, 'markdown', { maxLength: COMMENT_LIMIT }),
    text: await renderFleetPlan(made, 'text', LOG_STYLE),
    findings: findings.filter(({ severity }) => severity !== 'info'),
  };
}

/** A kubeconfig can run any program, and a pull request can edit both the Fleet and the files that it names. */
async function refuseKubeconfigsInCheckout(file: string): Promise<void> {
  const { sites } = await readFleetDocument(file);
  const site = sites.find(
    ({ kubeconfig = '' }) => existsSync(kubeconfig) && realpathSync(kubeconfig).startsWith(resolve() + sep),
  );
  if (!site) return;
  const message = `the kubeconfig of ${site.name} is in the checkout, where a pull request could make it run any program. Keep it outside, such as in $RUNNER_TEMP, and name it or a link to it.`;
  throw badInput(message, { file });
}

function readInputs() {
  const inputs = readEnvironment({
    INPUT_FILES: optional,
    INPUT_FLEET: optional,
    INPUT_AGAINST: z.enum(['base', 'cluster'], 'must be base or cluster'),
    INPUT_KUBECONFIG: optional,
    INPUT_CONTEXT: optional,
    INPUT_PRUNE_HARDWARE: flag,
    INPUT_ALLOW_CREATE: flag,
    INPUT_VARIABLES: flag,
    BASE_CHECKOUT: optional,
  });
  const { INPUT_FILES: files, INPUT_FLEET: fleet, BASE_CHECKOUT: base } = inputs;
  if ((files === undefined) === (fleet === undefined))
    throw new RefitError('usage', 'Give either the input files or the input fleet.');
  if (inputs.INPUT_AGAINST === 'base' && base === undefined)
    throw new RefitError(
      'usage',
      'Only a pull request has a base branch. For other events, set against: cluster.',
    );
  // Annotations need paths from the repository's root, which is where a step starts.
  const fromRoot = (path: string) => relative('.', resolve(path)) || '.';
  return {
    files: files?.split(/\s*\n\s*/).map(fromRoot) ?? [],
    fleet: fleet && fromRoot(fleet),
    base: inputs.INPUT_AGAINST === 'base' ? base : undefined,
    kubeconfig: inputs.INPUT_KUBECONFIG,
    context: inputs.INPUT_CONTEXT,
    pruneHardware: inputs.INPUT_PRUNE_HARDWARE,
    allowCreate: inputs.INPUT_ALLOW_CREATE,
    variables: inputs.INPUT_VARIABLES ? undefined : (false as const),
    onWarning: (message: string) => annotate('warning', message),
  };
}

/** The same paths in the base branch's checkout, leaving out files that the pull request adds. */
function inBase(files: string[], checkout: string): string[] {
  const paths = files.map((path) => join(checkout, path)).filter(existsSync);
  if (paths.length > 0) return paths;
  throw new RefitError(
    'usage',
    'None of the files is on the base branch, so there is nothing to compare them with.',
  );
}
