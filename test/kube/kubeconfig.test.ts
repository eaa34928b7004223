import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { afterAll, afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { stringify } from 'yaml';
import { Credentials } from '../../src/kube/credentials.js';
import { findTarget } from '../../src/kube/kubeconfig.js';
import { Transport } from '../../src/kube/transport.js';
import { findTool } from '../support/tools.js';

const folder = mkdtempSync(join(tmpdir(), 'refit-kubeconfig-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

function save(name, content) {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

const config = (name, user = {}, cluster = {}) =>
  stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: 'admin' } }],
    clusters: [{ name, cluster: { server: `https://${name}.invalid`, ...cluster } }],
    users: [{ name: 'admin', user }],
  });
const credentialsFor = async (user) =>
  new Credentials(await findTarget({ kubeconfig: save('c', config('c', user)) }));

describe('finding the cluster', () => {
  it('lets the first of several files win, and skips missing ones', async () => {
    const [a, b] = ['a', 'b'].map((name) => save(name, config(name, { token: name })));
    vi.stubEnv('KUBECONFIG', [join(folder, 'missing'), a, b].join(delimiter));
    expect(await findTarget({})).toMatchObject({ server: { host: 'a.invalid' } });
    expect(await findTarget({ context: 'b' })).toMatchObject({
      server: { host: 'b.invalid' },
      user: { token: 'a' },
    });
    expect(await findTarget({ kubeconfig: b })).toMatchObject({ user: { token: 'b' } });
    await expect(findTarget({ context: 'c' })).rejects.toThrow('no context named "c". It has a and b.');
  });

  it('reads a file saved as UTF-16', async () => {
    const kubeconfig = save('wide', Buffer.from(`\ufeff${config('a')}`, 'utf16le'));
    expect((await findTarget({ kubeconfig })).server.host).toBe('a.invalid');
  });

  it('uses in-cluster credentials only for want of a kubeconfig, and else says there is no cluster', async () => {
    await expect(findTarget({})).rejects.toMatchObject({ code: 'no-connection' });
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '::1');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', '6443');
    expect((await findTarget({})).server.href).toBe('https://[::1]:6443/');
    await expect(findTarget({ kubeconfig: join(folder, 'typo') })).rejects.toThrow('no such kubeconfig');
    await expect(findTarget({ context: 'prod' })).rejects.toThrow('no context named');
  });

  it.each(['hunter2: x', '*hunter2'])('names the line of a broken file without quoting %s', async (token) => {
    const kubeconfig = save('broken', `users:\n- token: ${token}\n`);
    const { message } = await findTarget({ kubeconfig }).catch((error) => error);
    expect(message).toContain(`${kubeconfig}:2: `);
    expect(message).not.toContain('hunter2');
  });
});

describe('credentials', () => {
  const plugin = (script) => ({
    exec: { apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args: ['-e', script] },
  });

  it('follows a token file, which is named relative to the kubeconfig', async () => {
    const credentials = await credentialsFor({ tokenFile: 'token', as: 'ops', 'as-groups': ['a', 'b'] });
    for (const token of ['first', 'second']) {
      save('token', `${token}\n`);
      expect((await credentials.current()).headers).toEqual({
        Authorization: `Bearer ${token}`,
        'Impersonate-User': 'ops',
        'Impersonate-Group': ['a', 'b'],
      });
    }
  });

  it('runs an exec plugin once for many requests, and once more when they are refused', async () => {
    const runs = save('runs', '');
    const credentials = await credentialsFor(
      plugin(`fs.appendFileSync(${JSON.stringify(runs)}, 'x');
        console.log(JSON.stringify({ status: { token: JSON.parse(process.env.KUBERNETES_EXEC_INFO).kind } }))`),
    );
    const logins = await Promise.all(Array.from({ length: 10 }, () => credentials.current()));
    expect(logins[0].headers.Authorization).toBe('Bearer ExecCredential');
    expect(readFileSync(runs, 'utf8')).toBe('x');
    for (const login of logins) {
      credentials.reject(login);
      await credentials.current();
    }
    expect(readFileSync(runs, 'utf8')).toBe('xx');
  });

  it("passes a plugin's prompt on while the plugin still waits", async () => {
    const kubeconfig = save(
      'prompting',
      config('c', plugin('console.error("Enter WXYZ"); setTimeout(() => {}, 3000)')),
    );
    const command = spawn(process.execPath, ['bin/refit.js', 'status', '--kubeconfig', kubeconfig]);
    const [first] = await once(command.stderr, 'data');
    command.kill('SIGKILL');
    expect(String(first)).toBe('Enter WXYZ\n');
  });

  it.each([
    ['fails', plugin('process.exit(3)'), /ended with exit code 3$/],
    ['is missing', { exec: { command: 'no-such-plugin' } }, /ENOENT/],
  ])('reports a plugin that %s as a failed login', async (_, user, message) => {
    await expect((await credentialsFor(user)).current()).rejects.toMatchObject({
      failure: 'unauthenticated',
      message: expect.stringMatching(message),
    });
  });

  it.skipIf(!findTool('openssl'))('trusts an intermediate authority without its root', async () => {
    const issue = (name, issuer, ...more) => {
      const signer = issuer ? ['-CA', `${issuer}.crt`, '-CAkey', `${issuer}.key`] : [];
      const key = [
        '-newkey',
        'ec',
        '-pkeyopt',
        'ec_paramgen_curve:P-256',
        '-nodes',
        '-keyout',
        `${name}.key`,
      ];
      const args = [
        'req',
        '-x509',
        ...key,
        '-subj',
        `/CN=${name}`,
        '-out',
        `${name}.crt`,
        ...signer,
        ...more,
      ];
      execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
      return {
        cert: readFileSync(join(folder, `${name}.crt`)),
        key: readFileSync(join(folder, `${name}.key`)),
      };
    };
    issue('root');
    issue('middle', 'root');
    issue('other', 'root');
    const leaf = issue('leaf', 'middle', '-addext', 'subjectAltName=IP:127.0.0.1');
    const server = createServer(leaf, (_, response) => response.end('{}'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const reach = async (authority) => {
      const cluster = {
        server: `https://127.0.0.1:${server.address().port}`,
        'certificate-authority': authority,
      };
      const target = await findTarget({ kubeconfig: save('chain', config('c', {}, cluster)) });
      return new Transport(target, { deadline: 10_000, pauses: [] }).send({ method: 'GET', path: '/' });
    };
    expect((await reach('middle.crt')).status).toBe(200);
    await expect(reach('other.crt')).rejects.toThrow(/certificate/);
  });

  it('does not repeat what a faulty plugin printed', async () => {
    const credentials = await credentialsFor(plugin('console.log("hunter2")'));
    await expect(credentials.current()).rejects.toThrow(/c\.invalid: the exec plugin printed no credential$/);
  });
});
