import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { commandGate, nameOfCommand } from '../../src/cli/gate.js';
import { isAlive } from '../support/processes.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-gate-'));
afterAll(() => rmSync(folder, { recursive: true }));

function script(name, text, mode = 0o755) {
  writeFileSync(join(folder, name), text, { mode });
  return join(folder, name);
}

const request = { cluster: 'prod', group: 'web', host: '$(echo run); `id`' };
const ask = (command, signal = new AbortController().signal) => commandGate(command)(request, signal);

test('names reach the command as text, and its last line is the reason', async () => {
  expect(await ask('echo first; printf "%s" "$REFIT_HOST"; exit 3')).toEqual({
    passed: false,
    detail: request.host,
  });
});

test('what the command leaves behind ends with it', async () => {
  const { passed, detail } = await ask('sleep 600 & echo $!');
  expect([passed, isAlive(Number(detail))]).toEqual([true, false]);
});

test('a command that hangs is ended with the run', async () => {
  expect(await ask("trap '' TERM; sleep 600; true", AbortSignal.timeout(50))).toMatchObject({
    passed: false,
  });
});

test.each([
  [' ', 'is empty'],
  ['echo "hunter2', 'cannot parse this one.'],
  ['no-such-program | grep ok', 'no-such-program is not found'],
  [`A=b ${folder}/gone.sh`, 'gone.sh is not found'],
  [`sh ${folder}/gone.sh`, 'gone.sh is not found'],
  [folder, 'is not executable'],
  [script('plain.sh', 'true', 0o644), 'is not executable'],
  [script('ruby.sh', '#!/usr/bin/env no-such-ruby\n'), 'needs "no-such-ruby"'],
  [script('windows.sh', '#!/bin/sh\r\ntrue'), 'needs "/bin/sh\\r"'],
])('%j is refused without being run', (command, message) => {
  expect(() => commandGate(command)).toThrow(message);
});

test.each([
  'if true; then :; fi',
  '! false',
  'ok () { true; }; ok',
  'A=1; true',
  'A="b c" true',
  `PATH=${folder} fine.sh`,
  `cd ${folder} && ./fine.sh`,
  script('fine.sh', '#!/bin/sh -e\n'),
])('%j runs', async (command) => {
  expect(await ask(command)).toMatchObject({ passed: true });
});

test('a program that the command cannot find makes the gate broken', async () => {
  expect(await ask('true && no-such-program')).toMatchObject({ passed: false, isBroken: true });
});

test.each([
  ['./ceph-ok.sh', './ceph-ok.sh'],
  ['KEY=hunter2 curl -u me:hunter2 example.com', 'curl ...'],
  ['KEY="a hunter2" ./ok', 'a shell command'],
  ['KEY=a\\ hunter2 ./ok', 'a shell command'],
])('%j is stored as %j', (command, name) => {
  expect(nameOfCommand(command)).toBe(name);
});
