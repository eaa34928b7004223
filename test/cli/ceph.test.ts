// The example hooks, against a stand-in for the ceph command that answers in the shape of Ceph's JSON.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test, vi } from 'vitest';
import { commandAfterHost, commandGate } from '../../src/cli/gate.js';
import { writeFakeCeph } from '../support/ceph.js';
import { findTool } from '../support/tools.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-ceph-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

async function ask(hook, node, state = 'healthy') {
  vi.stubEnv('CEPH', writeFakeCeph(folder, ['st-01-example-com', 'st-02']));
  writeFileSync(join(folder, 'ceph.state'), state);
  const answer = await hook(
    { cluster: 'prod', group: 'storage', host: 'st-01', node },
    new AbortController().signal,
  );
  return { ...answer, flags: readFileSync(join(folder, 'ceph.log'), 'utf8').trim() };
}

const gate = commandGate('examples/hooks/ceph-gate.sh');
const afterHost = commandAfterHost('examples/hooks/ceph-after-host.sh');
const NODE = 'st-01.example.com';

describe.skipIf(!findTool('jq') || !findTool('flock'))('the examples for Ceph', () => {
  test('set noout on the host before it goes, and unset it afterwards', async () => {
    expect(await ask(gate, NODE)).toMatchObject({ passed: true, flags: 'set-group noout st-01-example-com' });
    expect(await ask(afterHost, NODE)).toMatchObject({
      passed: true,
      flags: 'unset-group noout st-01-example-com',
    });
  });

  test('keep a host that Ceph cannot spare, and wait for recovery', async () => {
    expect(await ask(gate, NODE, 'degraded')).toMatchObject({ passed: false, flags: '' });
    expect(await ask(afterHost, NODE, 'degraded')).toMatchObject({
      passed: false,
      detail: '8 placement groups are not yet active+clean',
      flags: 'unset-group noout st-01-example-com',
    });
  });

  test("know a host by its short name, as Ceph's own tools do", async () => {
    expect(await ask(gate, 'st-02.example.com', 'degraded')).toMatchObject({ passed: false });
    expect(await ask(afterHost, 'st-02.example.com')).toMatchObject({ flags: 'unset-group noout st-02' });
  });

  test('let only one of two hosts go, when Ceph can spare either but not both', async () => {
    vi.stubEnv('CEPH', writeFakeCeph(folder, ['st-01', 'st-02']));
    const { signal } = new AbortController();
    const answers = await Promise.all(
      ['st-01', 'st-02'].map((host) => gate({ cluster: 'prod', group: host, host }, signal)),
    );
    expect(answers.map(({ passed }) => passed).sort()).toEqual([false, true]);
  });

  test.each([gate, afterHost])(
    'pass a host with no OSD, but not if Ceph cannot be asked: %#',
    async (hook) => {
      expect(await ask(hook, 'gpu-01', 'degraded')).toMatchObject({ passed: true, flags: '' });
      expect(await ask(hook, 'gpu-01', 'down')).toMatchObject({ passed: false });
    },
  );
});
