import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { Agent, type OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { createSecureContext, type SecureContext } from 'node:tls';
import * as z from 'zod';
import { SECOND } from '../support/duration.js';
import { messageOf } from '../support/errors.js';
import { KubeError } from './api.js';
import { runExecPlugin } from './exec-plugin.js';
import type { Target } from './kubeconfig.js';

/** Certificates, headers, and the pool of connections that were opened with them. */
export interface Login extends RequestOptions {
  agent: Agent;
  headers: OutgoingHttpHeaders;
  secureContext?: SecureContext;
}

/** Idle connections are closed after this, because load balancers drop them silently. */
const IDLE_TIMEOUT = 30 * SECOND;

/** Logs in once for any number of concurrent requests: an exec plugin may take seconds, or open a browser. */
export class Credentials {
  readonly #target: Target;
  #login?: Promise<Login>;
  readonly #rejected = new WeakSet<Agent>();

  constructor(target: Target) {
    this.#target = target;
  }

  async current(): Promise<Login> {
    try {
      this.#login ??= logIn(this.#target);
      const login = await this.#login;
      const { tokenFile } = this.#target.user;
      if (!tokenFile || this.#target.server.protocol === 'http:') return login;
      // Read for each request, because the kubelet rotates it. See `transport/token_source.go` in client-go.
      const token = (await readFile(tokenFile, 'utf8')).trim();
      return { ...login, headers: { ...login.headers, Authorization: `Bearer ${token}` } };
    } catch (error) {
      this.#login = undefined;
      // A JSON syntax error quotes its input, which here is a token.
      const reason =
        error instanceof SyntaxError ? 'the exec plugin printed no credential' : messageOf(error);
      throw new KubeError(
        'unauthenticated',
        `Cannot get credentials for ${this.#target.server.host}: ${reason.trim()}`,
      );
    }
  }

  /** When the credentials stop working, if they say so. A plugin's never do, since it is asked again after a 401. */
  async expiry(): Promise<number | undefined> {
    const { exec, 'auth-provider': provider } = this.#target.user;
    if (exec || provider) return undefined;
    const { headers, cert } = await this.current();
    const ends = [
      cert && Date.parse(new X509Certificate(String(cert)).validTo),
      headers.Authorization && (expiryOfToken(String(headers.Authorization)) ?? Number.POSITIVE_INFINITY),
    ].filter((end) => typeof end === 'number');
    // A server accepts a request if any one credential is good.
    const last = Math.max(...ends);
    return Number.isFinite(last) ? last : undefined;
  }

  /** Discards a login that got a 401. If several requests report the same login, it is replaced only once. */
  reject({ agent }: Login): void {
    if (this.#rejected.has(agent)) return;
    this.#rejected.add(agent);
    this.#login = undefined;
  }
}

/** The `exp` claim of a JSON Web Token. Any other token does not say. */
function expiryOfToken(token: string): number | undefined {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return z.object({ exp: z.number() }).parse(claims).exp * SECOND;
  } catch {
    return undefined;
  }
}

async function logIn(target: Target): Promise<Login> {
  const { server, cluster, user } = target;
  const plain = server.protocol === 'http:';
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: server.href,
      caFile: cluster['certificate-authority-data'] ? undefined : cluster['certificate-authority'],
      caData: cluster['certificate-authority-data'],
      // The library allows plain HTTP, as used by `kubectl proxy`, only when this is set.
      skipTLSVerify: plain || (cluster['insecure-skip-tls-verify'] ?? false),
      tlsServerName: cluster['tls-server-name'],
      proxyUrl: cluster['proxy-url'],
    },
    // Like kubectl, send no credentials without TLS. See `tools/clientcmd/client_config.go` in client-go.
    plain ? { name: 'user' } : await libraryUser(target),
  );
  const options: RequestOptions = { timeout: IDLE_TIMEOUT };
  await config.applyToHTTPSOptions(options);
  if (!(options.agent instanceof Agent)) throw new Error('the Kubernetes client made no connection pool');
  const impersonation = {
    'Impersonate-User': user.as,
    'Impersonate-Uid': user['as-uid'],
    'Impersonate-Group': user['as-groups'],
  };
  const headers = [...Object.entries(options.headers ?? {}), ...Object.entries(impersonation)];
  return {
    ...options,
    // Shared, so that the certificates are not parsed again for each connection. As in client-go's `rootCertPool`,
    // every listed authority is trusted, be it a root or not.
    secureContext: plain ? undefined : createSecureContext({ ...options, allowPartialTrustChain: true }),
    agent: Object.assign(options.agent, { keepAlive: true }),
    headers: Object.fromEntries(headers.filter(([, value]) => value !== undefined)),
  };
}

async function libraryUser(target: Target) {
  const { user } = target;
  const given = await runExecPlugin(target);
  const encoded = (pem: string | undefined) => pem && Buffer.from(pem).toString('base64');
  const certData = user['client-certificate-data'] || encoded(given?.clientCertificateData);
  const keyData = user['client-key-data'] || encoded(given?.clientKeyData);
  return {
    name: 'user',
    token: user.token || given?.token,
    certFile: certData ? undefined : user['client-certificate'],
    certData,
    keyFile: keyData ? undefined : user['client-key'],
    keyData,
    username: user.username,
    password: user.password,
    authProvider: user['auth-provider'],
  };
}
