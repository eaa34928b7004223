import { type Container, deploymentView } from '../api/kubernetes.js';
import type { KubeObject } from '../kube/objects.js';
import { isDefined, sortedBy } from '../support/collections.js';
import { parseImage } from '../support/image.js';
import { type JsonObject, objectAt, textAt } from '../support/json.js';

/** A controller's settings, under keys such as `manager --feature-gates ClusterTopology`. */
export type Settings = Record<string, string>;

/** Replaces any value that is not clearly harmless, since any flag or variable can hold a password. */
export const HIDDEN = '(hidden)';

const FLAG = /^(?:(?<long>--[a-z][\w.-]*)|(?<named>--?[a-z][\w.-]*)=(?<value>.*))$/is;
const SENSITIVE_NAME = /pass|pwd|token|secret|key|cred|auth|pin\b/i;
const BOOLEAN = /^(?:true|false)$/i;
const AMOUNT_OR_PORT = /^(?:localhost:|127\.0\.0\.1:|:)?\d{1,5}(?:\.\d{1,3})?(?:ms|[smh])?$/;
const GATE = /^\s*(\w+)=(true|false)\s*$/i;

type Flag = { name: string; value: string };

function viewedContainers(workload: KubeObject): Container[] {
  const { initContainers, containers } = deploymentView.read(workload);
  return [...initContainers, ...containers];
}

/** As they are written, for editing. */
export const containersOf = (workload: KubeObject) =>
  viewedContainers(workload).map(({ written }) => written);

/** A word that is not a flag is a value of the flag before it. The program's own name is left out. */
function flagsOf({ command, args }: Container): Flag[] {
  const flags: { name: string; values: string[] }[] = [];
  for (const word of [...command.slice(1), ...args]) {
    const { long, named = long, value } = FLAG.exec(word)?.groups ?? {};
    const last = flags.at(-1);
    if (named) flags.push({ name: named, values: value === undefined ? [] : [value] });
    else if (last) last.values.push(word);
    else flags.push({ name: '--arguments', values: [word] });
  }
  return flags.map(({ name, values }) => ({ name, value: values.length === 0 ? 'true' : values.join(' ') }));
}

const isImageFlag = ({ name, value }: Flag) => name.endsWith('-image') && parseImage(value) !== undefined;
const isGates = ({ name, value }: Flag) =>
  name === '--feature-gates' && value.split(',').every((gate) => GATE.test(gate) || gate === '');

function isHarmless(flag: Flag): boolean {
  const { name, value } = flag;
  const isAmount = AMOUNT_OR_PORT.test(value) && !SENSITIVE_NAME.test(name);
  return BOOLEAN.test(value) || isAmount || isGates(flag) || isImageFlag(flag);
}

/** Its containers' images, and those that a flag tells it to start. */
export function imagesOf(workload: KubeObject): string[] {
  return viewedContainers(workload).flatMap((container) => {
    const started = flagsOf(container).filter(isImageFlag);
    return [container.image, ...started.map(({ value }) => value)].filter(isDefined);
  });
}

function concealContainer(container: Container): JsonObject {
  const { name, image, resources, env } = container;
  const shown = (value: string) => (value === '' || BOOLEAN.test(value) ? value : HIDDEN);
  const args = flagsOf(container).map((flag) => `${flag.name}=${isHarmless(flag) ? flag.value : HIDDEN}`);
  return {
    name,
    image,
    resources,
    args,
    env: env.map((each) => ({ name: each.name, value: shown(envValue(each)) })),
  };
}

function envValue({ source, written }: Container['env'][number]): string {
  if (!source) return String(written.value ?? '');
  return ['secretKeyRef', 'configMapKeyRef', 'fieldRef']
    .flatMap((kind) => ['name', 'key', 'fieldPath'].map((field) => textAt(source, `${kind}.${field}`) ?? ''))
    .join('/');
}

/** Reduces a Deployment's `spec` to its settings, and hides the values that could be secrets. */
export function concealedSpec(deployment: KubeObject): JsonObject {
  const { replicas, initContainers, containers } = deploymentView.read(deployment);
  const spec = {
    initContainers: initContainers.map(concealContainer),
    containers: containers.map(concealContainer),
  };
  return { replicas, template: { spec } };
}

function flagSettings(flag: Flag): [string, string][] {
  if (!isGates(flag)) return [[flag.name, flag.value]];
  return flag.value.split(',').flatMap((gate): [string, string][] => {
    const [, name, value] = GATE.exec(gate) ?? [];
    return name && value ? [[`${flag.name} ${name}`, value.toLowerCase()]] : [];
  });
}

function containerSettings(container: Container): [string, string][] {
  const resources = ['requests', 'limits'].flatMap((bound) =>
    Object.entries(objectAt(container.resources, bound) ?? {}).map(([name, size]) => [
      `${bound}.${name}`,
      size,
    ]),
  );
  return [
    ['image', container.image],
    ...flagsOf(container).flatMap(flagSettings),
    ...container.env.map((entry) => [`env ${entry.name}`, envValue(entry)]),
    ...resources,
  ].map(([key, value]) => [`${container.name} ${key}`, String(value)]);
}

function revealedSettings(deployment: KubeObject): Settings {
  const replicas = String(deploymentView.readField(deployment, 'replicas') ?? 1);
  const settings = viewedContainers(deployment).flatMap(containerSettings);
  return { replicas, ...Object.fromEntries(sortedBy(settings, ([key]) => key)) };
}

export function settingsOf(deployment: KubeObject): Settings {
  return revealedSettings({ ...deployment, spec: concealedSpec(deployment) });
}

/** The keys whose values differ. The values may be secrets, so they are not returned. */
export function differingSettings(a: KubeObject, b: KubeObject): string[] {
  const [before, after] = [revealedSettings(a), revealedSettings(b)];
  return Object.keys(before).filter((key) => before[key] !== after[key]);
}

/** By container name. */
export function containerImages(settings: Settings): Map<string, string> {
  const images = Object.entries(settings).filter(([key]) => /^\S+ image$/.test(key));
  return new Map(images.map(([key, image]) => [key.slice(0, -' image'.length), image]));
}
