import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';

/** A real registry on loopback, with a certificate of its own and the login ops:hunter2. It keeps its files in `folder`. */
export async function startRegistry(folder: string) {
  const [key, certificate, users, config] = ['key', 'certificate', 'users', 'registry.yml'].map((name) =>
    join(folder, name),
  );
  const subject = ['-subj', '/CN=mirror', '-addext', 'subjectAltName=IP:127.0.0.1'];
  const files = ['-keyout', key, '-out', certificate];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, ...files], {
    stdio: 'pipe',
  });
  // The bcrypt hash of "hunter2".
  writeFileSync(users, 'ops:$2b$04$abcdefghijklmnopqrstuuV3duMsC0HpUex6N9qapiuOHHWkwRXVm\n');
  const settings = {
    version: '0.1',
    storage: { inmemory: {} },
    http: { addr: '127.0.0.1:0', tls: { certificate, key } },
    auth: { htpasswd: { realm: 'mirror', path: users } },
  };
  writeFileSync(config, JSON.stringify(settings));

  const registry = spawn('docker-registry', ['serve', config], { stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(registry, 'close');
  let log = '';
  registry.stderr.on('data', (text) => {
    log += text;
  });
  const listening = /listening on (127\.0\.0\.1:\d+)/;
  await vi.waitFor(() => expect(log).toMatch(listening), { timeout: 60_000 });
  const stop = async () => {
    registry.kill();
    await closed;
  };
  return { address: listening.exec(log)[1], certificate, key, stop };
}
