import { EMBEDDED } from '../../api/tinkerbell.js';
import { parseFields, text } from '../../api/view.js';
import type { HelmRelease } from '../../model/snapshot.js';
import { redactValues } from '../../model/stack-values.js';
import { isDefined, unique } from '../../support/collections.js';
import { formatImage, parseImage } from '../../support/image.js';
import {
  applyMergePatch,
  isObject,
  type Json,
  type JsonObject,
  nested,
  sameJson,
  textAt,
  textsAt,
  valueAt,
} from '../../support/json.js';
import type { ChartEntry } from './bundles.js';
import { CHARTS, type ChartRules } from './charts.js';
import { kernelArguments } from './kernel-arguments.js';
import { type Management, mirrored, type Site } from './site.js';

export interface ValueSources extends Pick<Management, 'current' | 'desired'> {
  /** The Bundles' `tinkerbell` entry. */
  tinkerbell: JsonObject;
  target: ChartEntry;
  rules: ChartRules;
  /** The running stack, which may be of the generation before. */
  installed?: HelmRelease;
}

const HOOK = {
  initramfs: text('tinkerbellStack.hook.initramfs.amd.uri'),
  iso: text('tinkerbellStack.hook.iso.amd.uri'),
};

/** By dotted path. Null removes a value, and undefined leaves it as it is. */
type Assignments = Record<string, Json | undefined>;

/** The installed values, with those changed that follow from the spec and the Bundles. */
export function desiredValues(sources: ValueSources): JsonObject {
  const { target, rules, installed, current, desired } = sources;
  const own = installed?.name === target.release ? installed : undefined;
  const before = assignments(sources, current, own);
  const after = assignments(sources, desired, own);
  const dropped = Object.keys(before).filter((path) => before[path] !== undefined && !(path in after));
  const changes: Assignments = { ...Object.fromEntries(dropped.map((path) => [path, null])), ...after };

  const isSameChart = own?.version === target.chart.version;
  const former = CHARTS.get(target.release)?.first.defaults;
  let values = isSameChart ? own.values : overlay(rules.defaults, own?.values ?? {}, former);
  for (const [path, value] of Object.entries(changes)) {
    // Each release of EKS Anywhere sets its own list of values. If the chart stays the same and the installed release
    // lacks a value, add it only when the files change it.
    const runsWithout = isSameChart && valueAt(own.values, path) === undefined;
    const isEdited = !sameJson(before[path], after[path]);
    if (value !== undefined && (isEdited || !runsWithout))
      values = applyMergePatch(values, nested(path, value));
  }
  return redactValues(values);
}

/**
 * Installed values win over the defaults, unless they are only what an earlier release set. Unlike a merge patch this
 * keeps a null, which tells helm to drop one of the chart's own defaults.
 */
function overlay(defaults: JsonObject, installed: JsonObject, former?: Json): JsonObject {
  const merged = Object.entries(installed).map(([key, value]) => {
    const [next, earlier] = [defaults[key], isObject(former) ? former[key] : undefined];
    if (isObject(value) && isObject(next)) return [key, overlay(next, value, earlier)];
    return [key, sameJson(value, earlier) ? next : value];
  });
  return { ...defaults, ...Object.fromEntries(merged) };
}

function assignments(sources: ValueSources, site: Site, own?: HelmRelease): Assignments {
  const { tinkerbell, rules, installed } = sources;
  const { initramfs, iso } = parseFields(HOOK, tinkerbell);
  const installedRules = CHARTS.get(installed?.name ?? '')?.first ?? rules;
  const installedArguments = textsAt(installed?.values, installedRules.kernelArguments);
  const interfacePaths = site.loadBalancerInterface ? rules.loadBalancerInterface : [];
  return {
    ...rules.settings({
      ...site,
      osieUrl: site.hookImagesUrl ?? initramfs?.slice(0, initramfs.lastIndexOf('/')),
      isoUrl: site.hookIsoUrl ?? iso,
    }),
    ...Object.fromEntries(interfacePaths.map((path) => [path, site.loadBalancerInterface])),
    ...imageValues(sources, site, own),
    ...rules.embedded,
    [rules.kernelArguments]: kernelArguments(site, installedArguments),
  };
}

/** Nodes are configured to use the mirror, so only boot images and those that already name it are rewritten. */
function imageValues(sources: ValueSources, site: Site, own?: HelmRelease): Assignments {
  const { tinkerbell, target, rules, current } = sources;
  const mirrors = [current.mirror, site.mirror].filter(isDefined);
  const entries = Object.entries(rules.images).flatMap(([path, source]) => {
    const uri = textAt(tinkerbell, `${source}.uri`);
    if (uri === undefined) return [];
    const installed = textAt(own?.values, path);
    // The same chart comes with the same HookOS, so an image that it holds is still there.
    if (installed?.startsWith(EMBEDDED) && own?.version === target.chart.version) return [];
    const namesMirror = mirrors.some(({ address }) => installed?.startsWith(`${address}/`));
    const reference = namesMirror || rules.bootImages.includes(path) ? mirrored(uri, site.mirror) : uri;
    const [tagPath, image] = [rules.tags[path], parseImage(reference)];
    if (!tagPath || !image) return [[path, reference]];
    return [
      [path, formatImage({ repository: image.repository, name: image.name })],
      [tagPath, image.tag],
    ];
  });
  return Object.fromEntries(entries);
}

export function imagesIn(values: JsonObject, { images, tags }: ChartRules): string[] {
  const references = Object.keys(images).flatMap((path) => {
    const [image, tagPath] = [textAt(values, path), tags[path]];
    const tag = tagPath && textAt(values, tagPath);
    if (image === undefined || image.startsWith(EMBEDDED)) return [];
    return tag ? `${image}:${tag}` : image;
  });
  return unique(references).sort();
}

/** By dotted path, the installed values that no release of EKS Anywhere sets. Of the legacy chart, all of them. */
export function ownValues({ name, values }: HelmRelease): JsonObject {
  const chart = CHARTS.get(name);
  if (!chart) return values;
  const { first, revisions } = chart;
  const all = [first, ...revisions];
  const derived = [
    ...Object.keys(first.settings({ osieUrl: 'https://any' })),
    ...Object.keys(first.images),
    ...Object.values(first.tags),
    ...all.flatMap(({ loadBalancerInterface = [] }) => loadBalancerInterface),
    first.kernelArguments,
  ];
  const isUpstreams = (value: Json, path: string) =>
    derived.includes(path) || all.some(({ defaults }) => sameJson(valueAt(defaults, path), value));
  const ownAt = (path: string, value: Json = null): [string, Json][] => {
    if (isUpstreams(value, path)) return [];
    if (!isObject(value)) return [[path, value]];
    return Object.entries(value).flatMap(([key, member]) => ownAt(`${path}.${key}`, member));
  };
  return Object.fromEntries(Object.entries(values).flatMap(([key, value]) => ownAt(key, value)));
}
