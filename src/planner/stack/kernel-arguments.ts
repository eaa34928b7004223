import { REDACTED } from '../../secrets/placeholders.js';
import { unique } from '../../support/collections.js';
import { sameJson } from '../../support/json.js';
import type { Site } from './site.js';

const DERIVED = /^(insecure_registries|registry_username|registry_password|HTTPS?_PROXY|NO_PROXY)=/;
const NO_PROXY = 'NO_PROXY=';

const sameItems = (a: string[], b: string[]) => sameJson(unique(a).sort(), unique(b).sort());

/** The kernel arguments for the mirror and the proxy, followed by the other installed ones. */
export function kernelArguments({ mirror, proxy }: Site, installed: string[]): string[] {
  const wanted: string[] = [];
  if (mirror) wanted.push(`insecure_registries=${mirror.address}`);
  if (mirror?.access.authenticate)
    wanted.push(`registry_username=${REDACTED}`, `registry_password=${REDACTED}`);
  if (proxy)
    wanted.push(`HTTP_PROXY=${proxy.http}`, `HTTPS_PROXY=${proxy.https}`, noProxy(proxy.bypass, installed));
  wanted.push(...installed.filter((argument) => !DERIVED.test(argument)));
  return sameItems(wanted, installed) ? installed : wanted;
}

/** Upstream's CLI ends the list with the address of the machine that it ran on, so that last entry is kept. */
function noProxy(bypass: string[], installed: string[]): string {
  const argument = installed.find((candidate) => candidate.startsWith(NO_PROXY));
  const current = argument?.slice(NO_PROXY.length).split(',') ?? [];
  const wanted = [...bypass, ...current.slice(-1).filter((last) => !bypass.includes(last))];
  return NO_PROXY + (sameItems(wanted, current) ? current : wanted).join(',');
}
