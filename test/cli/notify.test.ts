import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { commandNotifier } from '../../src/cli/gate.js';
import { notifying } from '../../src/engine/notify.js';
import { refit } from '../support/cli.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-notify-'));
afterAll(() => rmSync(folder, { recursive: true }));
const never = new AbortController().signal;

test('the command gets each event in order, and its failure changes nothing', async () => {
  const log = join(folder, 'events');
  const notify = `printf '%s ' "$REFIT_EVENT" >> ${log}; cat >> ${log}; echo no route; exit 7`;
  const flags = ['--rehearse', '--window', '5m', '--json', '--notify', notify];
  const { code, stdout, stderr } = await refit(['apply', 'plans/formats/1/plan.json', ...flags]);
  expect(code).toBe(5);
  const events = stdout.trim().split('\n');
  expect(readFileSync(log, 'utf8')).toBe(events.map((line) => `${JSON.parse(line).type} ${line}\n`).join(''));
  expect(stderr.match(/notifier failed on run-started: no route/g)).toHaveLength(1);
});

test('a notifier that hangs does not hold the run, and still learns how it ended', async () => {
  const [got, warnings] = [[], []];
  const notify = ({ type }) => got.push(type) && type !== 'run-ended' && new Promise(() => {});
  const result = await notifying({ notify, onWarning: (message) => warnings.push(message) }, async (send) => {
    for (const type of ['run-started', 'host', 'host', 'run-ended']) send({ type });
    return [...got];
  });
  expect(result).toEqual(['run-started']);
  expect(got).toEqual(['run-started', 'run-ended']);
  expect(warnings.at(-1)).toBe('The notifier missed 3 events.');
}, 60_000);

test('a command that cannot be run is refused beforehand', () => {
  expect(() => commandNotifier('./missing.sh')).toThrow(
    '--notify takes a command, and ./missing.sh is not found',
  );
});

test('the chat example posts what matters, as plain text, and never prints its URL', async () => {
  const posts = [];
  const server = createServer(async (request, response) => {
    posts.push(await json(request));
    response.writeHead(posts.length > 1 ? 500 : 200).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
  });
  vi.stubEnv('CHAT_WEBHOOK_URL', `http://127.0.0.1:${server.address().port}/hunter2`);
  const notify = commandNotifier('examples/hooks/chat.mjs', { REFIT_REHEARSAL: 'true' });

  await notify({ type: 'estimate', minutesLeft: 3 }, never);
  const ended = { type: 'run-ended', outcome: 'halted', message: 'the gate refuses <!channel> @all' };
  await notify(ended, never);
  expect(posts).toEqual([
    { text: 'refit (rehearsal): The run has ended as halted.\nthe gate refuses &lt;!channel&gt; @\u200ball' },
  ]);
  await expect(notify(ended, never)).rejects.toThrow(/^the webhook answered 500$/);
});
