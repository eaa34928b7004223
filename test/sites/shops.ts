import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { filesOf, hostsOf, upgraded } from '../support/fleet-files.js';

export const shopNames = (shops: number) =>
  Array.from({ length: shops }, (_, index) => `shop-${String(index + 1).padStart(3, '0')}`);

/** A site of one cluster, whose hosts have names and addresses of their own. It has two spares. */
export function shop(name: string, { workers = 1, planes = 1, surge = 1 } = {}) {
  return {
    clusters: [{ name, controlPlane: { count: planes }, groups: [{ name: 'web', count: workers, surge }] }],
    hosts: hostsOf({ cp: planes + 1, web: workers + 1 }).map((host) => ({
      ...host,
      name: `${name}-${host.name}`,
    })),
  };
}

export function writeAll(folder: string, files: { file: string; text: string }[]): void {
  for (const { file, text } of files) {
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), text);
  }
}

export function fleetText(sites: object[], spec = {}): string {
  return stringify({
    apiVersion: 'refit.dev/v1',
    kind: 'Fleet',
    metadata: { name: 'shops' },
    spec: { sites, ...spec },
  });
}

/** Writes `fleet.yaml`, the sites' upgraded files, and their old ones under `base`. */
export function writeShops(
  folder: string,
  shops: ReturnType<typeof shop>[],
  { spec = {}, change = upgraded } = {},
): void {
  const sites = shops.map((each) => {
    const [{ name }] = each.clusters;
    writeAll(join(folder, 'base/sites', name), filesOf(each));
    writeAll(join(folder, 'sites', name), filesOf(change(each)));
    return { name, files: [`sites/${name}`] };
  });
  writeFileSync(join(folder, 'fleet.yaml'), fleetText(sites, spec));
}
