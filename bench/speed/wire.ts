import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { Agent, get, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { finished } from 'node:stream/promises';
import type { ApiServer } from '../../test/support/api-server.js';

export interface Exchange {
  at: number;
  method?: string;
  url: URL;
  /** Of the answer's body, uncompressed. */
  bytes: number;
}

function accessTo({ kubeconfig }: ApiServer) {
  const config = JSON.parse(readFileSync(kubeconfig, 'utf8'));
  const { server, 'certificate-authority-data': authority } = config.clusters[0].cluster;
  const agent = new Agent({ keepAlive: true, ca: Buffer.from(authority, 'base64') });
  return { config, server, agent, authorization: `Bearer ${config.users[0].user.token}` };
}

/** A loopback proxy that notes every request. What goes through it is counted, and never timed against a peer. */
export async function startProxy(target: ApiServer) {
  const { config, server, agent, authorization } = accessTo(target);
  const exchanges: Exchange[] = [];
  const proxy = createServer((incoming, outgoing) => {
    const { method } = incoming;
    const exchange = { at: Date.now(), method, url: new URL(`${server}${incoming.url}`), bytes: 0 };
    exchanges.push(exchange);
    const headers = { ...incoming.headers, authorization, 'accept-encoding': 'identity' };
    const forwarded = request(exchange.url, { method, headers, agent }, (answer) => {
      answer.on('data', (chunk) => {
        exchange.bytes += chunk.length;
      });
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');

  const cluster = { server: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
  const kubeconfig = `${target.kubeconfig}.proxy`;
  writeFileSync(kubeconfig, JSON.stringify({ ...config, clusters: [{ ...config.clusters[0], cluster }] }));
  const stop = () => {
    proxy.close().closeAllConnections();
    agent.destroy();
  };
  return { kubeconfig, exchanges, stop };
}

/** The least that any client could do: asks for all at once, and neither parses nor keeps the answers. */
export async function download(target: ApiServer, paths: string[]): Promise<void> {
  const { server, agent, authorization } = accessTo(target);
  const fetchOne = async (path: string) => {
    const asked = get(`${server}${path}`, { agent, headers: { authorization } });
    const [answer] = (await once(asked, 'response')) as IncomingMessage[];
    if (answer.statusCode !== 200) throw new Error(`${path} answered ${answer.statusCode}.`);
    await finished(answer.resume());
  };
  await Promise.all(paths.map(fetchOne)).finally(() => agent.destroy());
}
