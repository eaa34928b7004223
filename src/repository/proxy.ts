import { BlockList, isIP } from 'node:net';
import type { Variables } from '../inputs/variables.js';
import type { MirrorAccess } from '../plan/steps/base.js';
import { RefitError } from '../support/errors.js';

/** The connections for a request to this URL, by way of the proxy that the environment names. The caller destroys them. */
export async function dispatcherFor(url: URL, env: Variables, mirror?: MirrorAccess) {
  const read = (name: string) => env[name] || env[name.toLowerCase()] || '';
  const proxy = (name: string) => {
    // As in Go, a proxy without a scheme is HTTP.
    const address = read(name).replace(/^(?!$|\w+:\/\/)/, 'http://');
    if (address === '' || (URL.canParse(address) && /^https?:/i.test(address))) return address;
    throw new RefitError('bad-input', `${name} must be a URL such as http://proxy.example:3128.`);
  };
  const [httpProxy, httpsProxy, bypass] = [proxy('HTTP_PROXY'), proxy('HTTPS_PROXY'), read('NO_PROXY')];
  // Node's own fetch ignores proxy variables. undici is large, so it is loaded only for a request.
  const { default: undici } = await import('undici');
  const noProxy = isInRange(url, bypass) ? '*' : bypass;
  const tls = mirror && { rejectUnauthorized: !mirror.insecure, ca: mirror.certificate };
  return {
    fetch: undici.fetch,
    dispatcher: new undici.EnvHttpProxyAgent({
      httpProxy,
      httpsProxy,
      noProxy,
      connect: tls,
      requestTls: tls,
    }),
  };
}

/** undici matches only names. Go matches ranges too: see `useProxy` in golang/net's `http/httpproxy/proxy.go`. */
function isInRange({ hostname }: URL, noProxy: string): boolean {
  const familyOf = (address: string) => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const ranges = new BlockList();
  for (const [, network = '', bits] of noProxy.matchAll(/([\da-f.:]+)\/(\d+)/gi)) {
    const isRange = isIP(network) !== 0 && Number(bits) <= (isIP(network) === 6 ? 128 : 32);
    if (isRange) ranges.addSubnet(network, Number(bits), familyOf(network));
  }
  const address = hostname.replace(/^\[|\]$/g, '');
  return isIP(address) !== 0 && ranges.check(address, familyOf(address));
}
