import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { Kind } from '../../src/kube/kinds.js';
import { runControllers } from '../../src/simulator/run.js';
import { testCrds } from '../crds/definitions.js';
import { hasServerTools, installCrds, startApiServer } from '../support/api-server.js';
import { refit, spawnRefit } from '../support/cli.js';
import { findTool } from '../support/tools.js';
import { installed, makeSite, PASSWORD } from './site.js';

const WIDGETS = { ...Kind.crd, name: 'widgets.core.example.test' };
const widget = { group: 'core.example.test', kind: 'Widget', namespace: 'default', name: 'mine' };
const role = (name) => ({ group: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name });

/** Stands for the new core's webhook. It fails until `isUp`, as one whose pod has only just started. */
async function startWebhook() {
  const args =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj /CN=hook -addext subjectAltName=IP:127.0.0.1';
  const pem = execFileSync('openssl', args.split(' '), { encoding: 'utf8', stdio: 'pipe' });
  const hook = { isUp: false, reviews: [] };
  const server = createServer({ key: pem, cert: pem }, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    hook.reviews.push({ operation: review.operation, dryRun: review.dryRun, answered: hook.isUp });
    response.writeHead(hook.isUp ? 200 : 500, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: review.uid, allowed: true } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const caBundle = Buffer.from(pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'))).toString('base64');
  const clientConfig = { url: `https://127.0.0.1:${server.address().port}/`, caBundle };
  return Object.assign(hook, { clientConfig, stop: () => server.close().closeAllConnections() });
}

describe.skipIf(!hasServerTools || !findTool('openssl'))(
  'a provider upgrade on a real API server',
  { timeout: 180_000 },
  () => {
    let server;
    let controllers;
    let webhook;
    let site;
    let planFile;
    const run = (args, env = {}) => start(args, env).result;
    const start = (args, env = {}) =>
      spawnRefit([...args, '--config', site.config], {
        env: { ...site.env, KUBECONFIG: server.kubeconfig, ...env },
        cwd: site.folder,
      });
    const inventory = async () => (await server.api.list(Kind.provider)).map(({ version }) => version);

    beforeAll(async () => {
      [server, webhook] = await Promise.all([startApiServer({ crds: 'none' }), startWebhook()]);
      site = makeSite({ webhook: webhook.clientConfig });
      planFile = join(site.folder, 'plan.json');
      const { api } = server;
      const objects = installed({
        'cluster-api': 'v1.9.4',
        'infrastructure-tinkerbell': 'v0.6.1',
        'cert-manager': 'v1.14.4',
      });
      const isCrd = ({ kind }) => kind === Kind.crd.kind;
      const clusterApi = testCrds('v1beta1', {}).filter(({ metadata }) =>
        metadata.name.endsWith('.x-k8s.io'),
      );
      await installCrds(api, [...clusterApi, ...objects.filter(isCrd)]);
      for (const object of objects.filter((each) => !isCrd(each)))
        await api.write({ verb: 'create', object });

      const labels = { 'clusterctl.cluster.x-k8s.io': '', 'cluster.x-k8s.io/provider': 'cluster-api' };
      const metadata = { namespace: 'default', name: 'mine', labels };
      await api.write({
        verb: 'create',
        object: { apiVersion: 'core.example.test/v1alpha4', kind: 'Widget', metadata },
      });
      const patch = { status: { storedVersions: ['v1alpha4', 'v1beta1'] } };
      await api.write({ verb: 'patch', ref: WIDGETS, patch, subresource: 'status' });
      await server.kubectl(['label', 'crd', WIDGETS.name, 'team=metal']);
      controllers = await runControllers(api, { minutesPerHost: 0.01 });
    }, 180_000);

    afterAll(async () => {
      await controllers?.stop();
      await server?.stop();
      webhook?.stop();
      site?.remove();
    });

    it('lists the offers', async () => {
      const { code, stdout } = await run(['providers', '-o', 'json']);
      expect(code).toBe(0);
      expect(
        JSON.parse(stdout).offers.map(({ contract, providers }) => [
          contract,
          ...providers.map(({ next }) => next),
        ]),
      ).toEqual([
        ['v1beta1', 'v1.10.10', 'v0.6.4'],
        ['v1beta2', 'v1.11.2', 'v0.7.0'],
      ]);
    });

    it('says that a hidden setting would change, without its value', async () => {
      const { stdout } = await run(['plan', '--contract', 'v1beta2', '-o', 'json'], {
        BMC_PASSWORD: 'a-new-password',
      });
      expect(stdout).toContain('manager --bmc-password ((hidden) -> (hidden, another value))');
      expect(stdout).not.toMatch(new RegExp(`a-new-password|${PASSWORD}`));
    });

    it('plans cert-manager, the storage migration and the providers, in that order', async () => {
      expect(
        await run(['plan', '--contract', 'v1beta2', '--out', planFile, '--detailed-exitcode']),
      ).toMatchObject({ code: 2 });
      const { steps, findings } = JSON.parse(readFileSync(planFile, 'utf8'));
      expect(steps.map(({ kind }) => kind)).toEqual([
        'cert-manager.upgrade',
        'crd.migrate',
        'provider.upgrade',
      ]);
      expect(findings.map(({ code }) => code)).toEqual(['provider-secrets-replaced']);
    });

    it('rehearses with neither the repositories nor the variables', async () => {
      const { code, stdout, stderr } = await refit(['apply', planFile, '--rehearse', '--auto-approve'], {
        env: { HOME: site.folder, XDG_CONFIG_HOME: site.folder },
      });
      expect(stdout + stderr).toContain('a rehearsal fetches no components');
      expect(code).toBe(0);
    });

    it('waits while the new webhook is silent, and finishes once it answers', async () => {
      const applying = start(['apply', planFile, '--auto-approve', '--wait-provider-timeout', '150']);
      const printed = () => applying.output.stdout + applying.output.stderr;
      await expect
        .poll(printed, { timeout: 150_000 })
        .toContain('The webhooks of cluster-api v1.11.2 do not answer yet');
      expect(applying.child.exitCode).toBeNull();

      webhook.isUp = true;
      expect(await applying.result).toMatchObject({ code: 0 });
      expect(webhook.reviews.at(-1)).toEqual({ operation: 'UPDATE', dryRun: true, answered: true });
      expect(await inventory()).toEqual(['v1.11.2', 'v0.7.0']);
      expect(printed()).not.toContain(PASSWORD);
    });

    it("has removed what the release dropped, and kept the user's objects and labels", async () => {
      const { api } = server;
      await api.discover();
      expect(await api.get(widget)).toBeDefined();
      expect(await api.get(role('capi-retired'))).toBeUndefined();
      expect((await api.get(role('capi-manager'))).rules[0].verbs).toEqual(['get', 'list']);
      const { metadata, status } = await api.get(WIDGETS);
      expect(status.storedVersions).toEqual(['v1beta1', 'v1beta2']);
      expect(Object.keys(metadata.labels).filter((key) => !key.includes('x-k8s'))).toEqual([
        'example.test/has-v1beta1',
        'team',
      ]);
      expect(
        (await api.get({ ...Kind.configMap, namespace: 'kube-system', name: 'seals' })).data.version,
      ).toBe('v1.18.2');
    });

    it('then has nothing to plan', async () => {
      const { code, stdout } = await run([
        'plan',
        '--contract',
        'v1beta2',
        '--detailed-exitcode',
        '-o',
        'json',
      ]);
      expect([code, JSON.parse(stdout).steps]).toEqual([0, []]);
    });

    it('stops no controller for components that the server would refuse', async () => {
      const path = 'cluster-api/v1.12.0-rc.1/components.yaml';
      site.write(path, readFileSync(join(site.folder, path), 'utf8').replace('replicas: 1', 'replicas: -1'));
      site.configure({ 'cert-manager': { version: 'v1.18.2' } });
      await run(['plan', '--core', 'cluster-api:v1.12.0-rc.1', '--out', planFile]);
      const { code, stdout, stderr } = await run(['apply', planFile, '--auto-approve']);
      expect(stdout + stderr).toMatch(/would be refused, so its upgrade was not begun.*spec.replicas/s);
      expect(code).toBe(1);
      expect((await server.api.list(Kind.deployment)).map(({ spec }) => spec.replicas)).toEqual([1, 1, 1]);
    });
  },
);
