import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { HelmCommand } from '../../src/helm/command.js';
import { runHelm } from '../../src/helm/process.js';
import { objectsIn } from '../../src/observe/helm-releases.js';
import { textAt } from '../../src/support/json.js';
import { startRegistry } from '../support/registry.js';
import { findTool } from '../support/tools.js';
import { writeChart } from './charts.js';
import { stackCrds } from './fixtures.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-charts-'));
const kubeconfig = join(folder, 'no-cluster');
afterAll(() => rmSync(folder, { recursive: true }));

const release = { namespace: 'eksa-system', name: 'stack' };
const chart = { repository: 'oci://registry.example/eksa/stack', version: '1.0.0' };
const valuesIn = (manifest) => JSON.parse(textAt(objectsIn(manifest)[0], 'data.values'));

describe.skipIf(!findTool('helm'))('the real helm', () => {
  const local = (settings = {}) => new HelmCommand({ kubeconfig, chartDirectory: folder, ...settings });
  let archive;
  beforeAll(() => {
    archive = writeChart(folder, 'stack', '1.0.0');
  });

  test('gets values as they are, and none of them as an argument', async () => {
    const [program, log] = [join(folder, 'logged-helm'), join(folder, 'arguments')];
    writeFileSync(program, `#!/bin/sh\necho "$@" >> '${log}'\nexec '${findTool('helm')}' "$@"\n`, {
      mode: 0o755,
    });
    const values = { password: 'hunter2 $(id) a,b=c', port: '443', on: 'yes', mac: '00:00:00:00:00:01' };
    expect(valuesIn(await local({ program }).render({ release, chart, values }))).toEqual(values);
    expect(readFileSync(log, 'utf8')).toContain('template');
    expect(readFileSync(log, 'utf8')).not.toContain('hunter2');
  });

  test('reaches the API server without the proxy, as refit does', async () => {
    const program = join(folder, 'telling-helm');
    writeFileSync(program, '#!/bin/sh\necho "bypassing $NO_PROXY" >&2\nexit 1\n', { mode: 0o755 });
    vi.stubEnv('NO_PROXY', '.corp');
    const failure = await local({ program, directHost: '10.0.0.10:6443' }).uninstall(release).catch(String);
    vi.unstubAllEnvs();
    expect(failure).toContain('bypassing .corp,10.0.0.10:6443');
  });

  test('is not repeated when it quotes a secret', async () => {
    const values = { refuse: 'registry_password=hunter2' };
    await expect(local().render({ release, chart, values })).rejects.toThrow('will not have (secret)');
  });

  test('renders what an upgrade would store, which is neither a hook nor what only an installation has', async () => {
    const [hook, firstTime] = stackCrds();
    const annotations = { 'helm.sh/hook': 'pre-install' };
    writeChart(folder, 'stack', '1.1.0', [
      { ...hook, metadata: { ...hook.metadata, annotations } },
      `{{ if .Release.IsInstall }}${JSON.stringify(firstTime, null, 1)}{{ end }}`,
    ]);
    const manifest = await local().render({ release, chart: { ...chart, version: '1.1.0' }, values: {} });
    expect(objectsIn(manifest).map(({ kind }) => kind)).toEqual(['ConfigMap']);
  });

  test('says how to fetch a chart that the folder lacks', async () => {
    await expect(
      local().render({ release, chart: { ...chart, version: '2.0.0' }, values: {} }),
    ).rejects.toThrow('helm pull oci://registry.example/eksa/stack --version 2.0.0');
  });

  test('refuses a chart that is not the version its name says', async () => {
    copyFileSync(archive, join(folder, 'stack-3.0.0.tgz'));
    await expect(
      local().render({ release, chart: { ...chart, version: '3.0.0' }, values: {} }),
    ).rejects.toThrow('The chart is version 1.0.0, where the plan needs 3.0.0');
  });

  test('is asked for by name when it is missing', async () => {
    const helm = local({ program: join(folder, 'no-such-helm') });
    await expect(helm.render({ release, chart, values: {} })).rejects.toThrow('Install helm 3 or 4');
  });

  test.skipIf(!findTool('docker-registry') || !findTool('openssl'))(
    'pulls once from a mirror with its own certificate and a password',
    async () => {
      const { address, certificate, stop } = await startRegistry(folder);
      try {
        const login = ['--username=ops', '--password=hunter2', `--ca-file=${certificate}`];
        const env = { ...process.env, KUBECONFIG: kubeconfig };
        execFileSync('helm', ['push', archive, `oci://${address}/eksa`, ...login], { env, stdio: 'pipe' });

        const mirror = {
          authenticate: true,
          insecure: false,
          certificate: readFileSync(certificate, 'utf8'),
        };
        const mirrored = { repository: `oci://${address}/eksa/stack`, version: '1.0.0', mirror };
        const installation = { release, chart: mirrored, values: { from: 'afar' } };
        const withPassword = (password) =>
          new HelmCommand({ kubeconfig, registryLogin: { username: 'ops', password } });
        await expect(withPassword('wrong').render(installation)).rejects.toThrow('helm could not fetch');

        const helm = withPassword('hunter2');
        await helm.render(installation);
        await stop();
        expect(valuesIn(await helm.render(installation))).toEqual({ from: 'afar' });
      } finally {
        await stop();
      }
    },
  );
});

describe("helm's process", () => {
  const run = (script, lifetime = 60_000) =>
    runHelm('do it', { program: 'sh', args: ['-c', script], env: process.env, lifetime });

  test("leads a process group of its own, which the terminal's Ctrl-C does not reach", async () => {
    expect(await run('kill -0 -$$ && echo leader')).toBe('leader\n');
  });

  test('is ended when it hangs', async () => {
    await expect(run('exec sleep 60', 1)).rejects.toThrow('helm could not do it: it was ended after');
  });

  test.each([66_000.5, 2 ** 40])('may be given %d ms', async (lifetime) => {
    expect(await run('sleep 0.05; echo done', lifetime)).toBe('done\n');
  });

  test('is not repeated when it quotes a password that it was to replace', async () => {
    await expect(run('echo "cannot patch registry_password=old-one" >&2; exit 1')).rejects.toThrow(
      /cannot patch registry_password=\(secret\)$/,
    );
  });
});
