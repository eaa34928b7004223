import { spawnSync } from 'node:child_process';
import { accessSync, closeSync, constants, existsSync, openSync, readSync, statSync } from 'node:fs';
import { type AfterHost, GATE_GRACE, type Gate, type GateRequest } from '../applier/options.js';
import type { Notifier } from '../engine/options.js';
import { redactWithin } from '../secrets/text.js';
import { runChild } from '../support/child.js';
import { RefitError } from '../support/errors.js';

const SHELL = '/bin/sh';
const MAX_OUTPUT = 2000;
/** A shell's exit codes for a program that is not executable, and for one that is not found. */
const CANNOT_RUN = [126, 127];

export type Variables = Record<string, string>;

/**
 * Checks one of the operator's commands, and gives a way to run it in a shell. Names from the cluster are passed only as
 * environment variables or as input, so the shell never parses them.
 */
function shellCommand(flag: string, command: string, shared: Variables = {}) {
  const fault = faultIn(command);
  if (fault) throw new RefitError('usage', `--${flag} takes a command, and ${fault}.`);

  return async (variables: Variables, signal: AbortSignal, input?: string) => {
    let output = '';
    const onOutput = (text: string) => {
      output = (output + text).slice(-MAX_OUTPUT);
    };
    const options = {
      env: { ...process.env, ...shared, ...variables },
      input,
      signal,
      grace: GATE_GRACE,
      onOutput,
    };
    const { code, killedBy } = await runChild(SHELL, ['-c', command], options);
    const lastLine = output.trim().split('\n').at(-1);
    return {
      passed: code === 0,
      detail: lastLine ? redactWithin(lastLine) : (killedBy ?? `exit code ${code}`),
      ...(CANNOT_RUN.includes(code ?? 0) && { isBroken: true }),
    };
  };
}

function variablesOf({ cluster, group, host, node = '' }: GateRequest) {
  return { REFIT_CLUSTER: cluster, REFIT_GROUP: group, REFIT_HOST: host, REFIT_NODE: node };
}

export function commandGate(command: string, shared?: Variables): Gate {
  const run = shellCommand('gate', command, shared);
  return (request, signal) => run(variablesOf(request), signal);
}

export function commandAfterHost(command: string, shared?: Variables): AfterHost {
  const run = shellCommand('after-host', command, shared);
  return ({ newHost = '', newNode = '', ...old }, signal) =>
    run({ ...variablesOf(old), REFIT_NEW_HOST: newHost, REFIT_NEW_NODE: newNode }, signal);
}

export function commandNotifier(command: string, shared?: Variables): Notifier {
  const run = shellCommand('notify', command, shared);
  return async (event, signal) => {
    const { passed, detail } = await run({ REFIT_EVENT: event.type }, signal, `${JSON.stringify(event)}\n`);
    if (!passed) throw new Error(detail);
  };
}

/** Plain assignments, and then a word that the shell takes as it stands. */
const LEADING_PROGRAM = /^\s*(?:\w+=[\w./:@+,-]*\s+)*(["']?)([\w./+-]+)\1(?=$|[\s;&|<>])(?!\s*\()/;

/** What may be stored and shown of a command: its program. Any argument or variable could be a secret. */
export function nameOfCommand(command: string): string {
  const program = LEADING_PROGRAM.exec(command)?.[2];
  if (program === undefined) return 'a shell command';
  return program === command.trim() ? program : `${program} ...`;
}

/** Finds what it can without running the command, which may act on the host that it is asked about. */
function faultIn(command: string): string | undefined {
  // A shell exits with 0 for an empty command, so `--gate "$UNSET"` would let every host go.
  if (command.trim() === '') return 'this one is empty';
  if (spawnSync(SHELL, ['-nc', command]).status !== 0) return `${SHELL} cannot parse this one`;
  const [start = '', , program] = LEADING_PROGRAM.exec(command) ?? [];
  if (program === undefined || /\bPATH=/.test(start)) return undefined;
  const [, script] = /^(?:ba|da|z)?sh +([\w.+-]*\/[\w./+-]+)(?:\s|$)/.exec(command.trim()) ?? [];
  if (script !== undefined && !existsSync(script)) return `${script} is not found`;
  return faultInProgram(program);
}

function faultInProgram(program: string): string | undefined {
  const path = program.includes('/') ? program : lookUp(program);
  // The shell's own words have no path.
  if (path && !path.includes('/')) return undefined;
  if (!existsSync(path)) return `${program} is not found`;
  if (!isExecutable(path)) return `${program} is not executable`;
  const [, interpreter, named] = /^#! *(\S+\r?)(?: +(\w[\w.-]*\r?))?/.exec(startOf(path)) ?? [];
  const needed = interpreter?.endsWith('/env') ? named : interpreter;
  if (needed === undefined || lookUp(needed) !== '') return undefined;
  return `${program} needs ${JSON.stringify(needed)}, which is not found`;
}

function lookUp(program: string): string {
  return spawnSync(SHELL, ['-c', 'command -v -- "$0"', program], { encoding: 'utf8' }).stdout.trim();
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Empty for a program that may be run and not read. */
function startOf(path: string): string {
  const start = Buffer.alloc(256);
  try {
    const file = openSync(path, 'r');
    readSync(file, start);
    closeSync(file);
    return start.toString();
  } catch {
    return '';
  }
}
