#!/usr/bin/env node
// For --notify. Posts the start and end of a run, and each new node, to the incoming webhook in CHAT_WEBHOOK_URL.
// Slack and Mattermost take this JSON. The URL is a secret, so it comes from the environment and is never printed.
import { json } from 'node:stream/consumers';

function textOf(event) {
  if (event.type === 'run-started') return `Applying plan ${event.digest.slice(0, 19)}.`;
  if (event.type === 'host' && event.phase === 'ready') return `${event.host} is ready in ${event.cluster}.`;
  if (event.type === 'run-ended') return `The run has ended as ${event.outcome}.\n${event.message}`;
  return undefined;
}

/** A message can quote a name from the cluster, which must not become a link or call a whole channel. */
function asPlainText(text) {
  return text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replaceAll('@', '@\u200b');
}

function fail(why) {
  console.error(why);
  process.exit(1);
}

const text = textOf(await json(process.stdin));
if (text) {
  const sender = process.env.REFIT_REHEARSAL === 'true' ? 'refit (rehearsal)' : 'refit';
  const response = await fetch(process.env.CHAT_WEBHOOK_URL || fail('CHAT_WEBHOOK_URL is not set'), {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ text: `${sender}: ${asPlainText(text)}` }),
  }).catch(() => fail('the webhook cannot be reached'));
  if (!response.ok) fail(`the webhook answered ${response.status}`);
}
