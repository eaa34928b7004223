import type { KubeObject } from '../kube/objects.js';
import { sortedBy } from '../support/collections.js';
import { parseImage } from '../support/image.js';
import { type JsonObject, listAt, numberAt, objectAt, objectsAt, textAt } from '../support/json.js';

/** What people tune on a controller, by keys such as `manager --feature-gates ClusterTopology`. */
export type Settings = Record<string, string>;

/** Stands for any value that is not plainly harmless, for a password can be anywhere. */
export const HIDDEN = '(hidden)';

const FLAG = /^(?:(?<long>--[a-z][\w.-]*)|(?<named>--?[a-z][\w.-]*)=(?<value>.*))$/is;
const SENSITIVE_NAME = /pass|pwd|token|secret|key|cred|auth|pin\b/i;
const BOOLEAN = /^(?:true|false)$/i;
const AMOUNT_OR_PORT = /^(?:localhost:|127\.0\.0\.1:|:)?\d{1,5}(?:\.\d{1,3})?(?:ms|[smh])?$/;
const GATE = /^\s*(\w+)=(true|false)\s*$/i;

type Flag = { name: string; value: string };

export function containersOf(workload: KubeObject): JsonObject[] {
  return ['initContainers', 'containers'].flatMap((list) =>
    objectsAt(workload, `spec.template.spec.${list}`),
  );
}

/** A word that is no flag belongs to the flag before it. The program's own name is left out. */
function flagsOf(container: JsonObject): Flag[] {
  const flags: { name: string; values: string[] }[] = [];
  for (const word of [...listAt(container, 'command').slice(1), ...listAt(container, 'args')].map(String)) {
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
  return containersOf(workload).flatMap((container) =>
    [
      textAt(container, 'image') ?? [],
      ...flagsOf(container)
        .filter(isImageFlag)
        .map(({ value }) => value),
    ].flat(),
  );
}

function concealContainer(container: JsonObject): JsonObject {
  const shown = (value: string) => (value === '' || BOOLEAN.test(value) ? value : HIDDEN);
  return {
    name: container.name,
    image: container.image,
    resources: container.resources,
    args: flagsOf(container).map((flag) => `${flag.name}=${isHarmless(flag) ? flag.value : HIDDEN}`),
    env: objectsAt(container, 'env').map((entry) => ({ name: entry.name, value: shown(envValue(entry)) })),
  };
}

function envValue(entry: JsonObject): string {
  const reference = ['secretKeyRef', 'configMapKeyRef', 'fieldRef'].flatMap((source) =>
    ['name', 'key', 'fieldPath'].map((field) => textAt(entry, `valueFrom.${source}.${field}`) ?? ''),
  );
  return entry.valueFrom ? reference.join('/') : String(entry.value ?? '');
}

/** A Deployment's `spec` with only its settings left, and of those only the harmless values. */
export function concealedSpec(deployment: KubeObject): JsonObject {
  const conceal = (list: string) => objectsAt(deployment, `spec.template.spec.${list}`).map(concealContainer);
  return {
    replicas: numberAt(deployment, 'spec.replicas'),
    template: { spec: { initContainers: conceal('initContainers'), containers: conceal('containers') } },
  };
}

function flagSettings(flag: Flag): [string, string][] {
  if (!isGates(flag)) return [[flag.name, flag.value]];
  return flag.value.split(',').flatMap((gate): [string, string][] => {
    const [, name, value] = GATE.exec(gate) ?? [];
    return name && value ? [[`${flag.name} ${name}`, value.toLowerCase()]] : [];
  });
}

function containerSettings(container: JsonObject): [string, string][] {
  const resources = ['requests', 'limits'].flatMap((bound) =>
    Object.entries(objectAt(container, `resources.${bound}`) ?? {}).map(([name, amount]) => [
      `${bound}.${name}`,
      amount,
    ]),
  );
  return [
    ['image', container.image],
    ...flagsOf(container).flatMap(flagSettings),
    ...objectsAt(container, 'env').map((entry) => [`env ${entry.name}`, envValue(entry)]),
    ...resources,
  ].map(([key, value]) => [`${container.name} ${key}`, String(value)]);
}

function revealedSettings(deployment: KubeObject): Settings {
  const replicas = String(numberAt(deployment, 'spec.replicas') ?? 1);
  const settings = containersOf(deployment).flatMap(containerSettings);
  return { replicas, ...Object.fromEntries(sortedBy(settings, ([key]) => key)) };
}

export function settingsOf(deployment: KubeObject): Settings {
  return revealedSettings({ ...deployment, spec: concealedSpec(deployment) });
}

/** The keys whose values differ, which is all that may be kept of comparing hidden ones. */
export function differingSettings(a: KubeObject, b: KubeObject): string[] {
  const [before, after] = [revealedSettings(a), revealedSettings(b)];
  return Object.keys(before).filter((key) => before[key] !== after[key]);
}

/** By container name. */
export function containerImages(settings: Settings): Map<string, string> {
  const images = Object.entries(settings).filter(([key]) => /^\S+ image$/.test(key));
  return new Map(images.map(([key, image]) => [key.slice(0, -' image'.length), image]));
}
