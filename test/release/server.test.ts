import { mkdtempSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { EksaKind, Kind } from '../../src/kube/kinds.js';
import { refTo } from '../../src/kube/objects.js';
import { CONTROLLER } from '../../src/model/release.js';
import { minimalCrd } from '../crds/definitions.js';
import { cluster, datacenter } from '../stack/fixtures.js';
import { hasServerTools, installCrds, startApiServer } from '../support/api-server.js';
import { refit } from '../support/cli.js';
import { installedObjects, writeRelease } from './site.js';

/** Stands in for Kubernetes' Deployment controller until the work is done. */
async function withPodsStarting(api, work) {
  let isDone = false;
  const result = work.finally(() => {
    isDone = true;
  });
  while (!isDone) {
    for (const each of await api.list(Kind.deployment)) {
      const { replicas } = each.spec;
      const counts = {
        replicas,
        updatedReplicas: replicas,
        readyReplicas: replicas,
        availableReplicas: replicas,
      };
      const conditions = [{ type: 'Available', status: 'True' }];
      const patch = { status: { ...counts, observedGeneration: each.metadata.generation, conditions } };
      if (each.status.observedGeneration !== each.metadata.generation)
        await api
          .write({ verb: 'patch', ref: refTo(each), patch, subresource: 'status' })
          .catch(() => undefined);
    }
    await sleep(300);
  }
  return result;
}

// Releases before v0.22 bear no signature, so the command can take one that was made for this test.
test.skipIf(!hasServerTools)(
  "the command installs a release from a folder, and keeps the controller's proxy",
  { timeout: 180_000 },
  async () => {
    const folder = mkdtempSync(join(tmpdir(), 'refit-release-'));
    const { api, kubeconfig, kubectl, stop } = await startApiServer({ crds: 'none' });
    onTestFinished(() => stop().then(() => rmSync(folder, { recursive: true })));
    await installCrds(api, [
      minimalCrd(Kind.provider.group, 'v1alpha3', 'Provider'),
      ...[EksaKind.cluster, EksaKind.datacenterConfig, EksaKind.bundles, EksaKind.release].map(
        ({ group, kind }) => minimalCrd(group, 'v1alpha1', kind),
      ),
    ]);
    const proxy = { name: 'HTTPS_PROXY', value: 'http://ops:hunter2@proxy.example:3128' };
    const items = [
      ...installedObjects('v0.20.4', [proxy]),
      cluster({ eksaVersion: 'v0.20.4' }),
      datacenter(),
    ];
    await kubectl(['apply', '-f', '-'], { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    const run = (...args) => refit([...args, '--kubeconfig', kubeconfig], { cwd: folder });
    const [downloads, moved] = [writeRelease(folder, 'v0.21.0'), join(folder, 'moved')];

    const planned = await run(
      'plan',
      '--release',
      '0.21.0',
      '--release-dir',
      downloads,
      '--out',
      'plan.json',
      '-o',
      'json',
    );
    expect(planned.code, planned.stderr).toBe(0);
    expect(planned.stdout).not.toContain('hunter2');
    renameSync(downloads, moved);
    const applied = await withPodsStarting(
      api,
      run('apply', 'plan.json', '--auto-approve', '--release-dir', moved),
    );
    expect(applied.code, applied.stdout + applied.stderr).toBe(0);

    const [{ image, env }] = (await api.get(CONTROLLER)).spec.template.spec.containers;
    expect([image, env]).toEqual(['registry.example/eksa/controller:v0.21.0-eks-a-70', [proxy]]);
    expect((await api.list(EksaKind.eksdRelease)).map(({ status }) => status.components.length)).toEqual([
      1, 1,
    ]);
    const again = await run('plan', '--release', 'v0.21.0', '--release-dir', moved, '--detailed-exitcode');
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('No changes') });
  },
);
