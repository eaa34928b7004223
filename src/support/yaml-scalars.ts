import type { ScalarTag, Tags } from 'yaml';

const BOOLEAN = 'tag:yaml.org,2002:bool';
const INTEGER = 'tag:yaml.org,2002:int';
const FLOAT = 'tag:yaml.org,2002:float';

function scalar(tag: string, test: RegExp, resolve: (text: string) => boolean | number | string) {
  return { tag, default: true, test, resolve } satisfies ScalarTag;
}

function numberOf(text: string): number | string {
  const digits = text.replace(/^[-+]|_/g, '').replace(/^0(?=[0-7]+$)/, '0o');
  const size = Number(digits);
  if (!Number.isFinite(size)) return text;
  return text.startsWith('-') ? -size : size;
}

/** kubectl reads YAML 1.1 booleans and numbers, but leaves dates and base-60 numbers, such as a MAC, as text. */
const KUBECTL_SCALARS = [
  scalar(BOOLEAN, /^(?:[Yy]|[Yy]es|YES|[Tt]rue|TRUE|[Oo]n|ON)$/, () => true),
  scalar(BOOLEAN, /^(?:[Nn]|[Nn]o|NO|[Ff]alse|FALSE|[Oo]ff|OFF)$/, () => false),
  scalar(INTEGER, /^[-+]?(?:0[xX][\da-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|\d[\d_]*)$/, numberOf),
  scalar(FLOAT, /^[-+]?(?:\.\d[\d_]*|\d[\d_]*(?:\.[\d_]*)?)(?:[eE][-+]?\d+)?$/, numberOf),
];

export function kubectlTags(coreTags: Tags): Tags {
  const isKept = (tag: Tags[number]) =>
    typeof tag === 'string' || ![BOOLEAN, INTEGER, FLOAT].includes(tag.tag);
  return [...coreTags.filter(isKept), ...KUBECTL_SCALARS];
}

/** The string that Kubernetes stores when this text is written without quotes in a string field. */
export function readUnquoted(text: string): string {
  if (/^(~|null|Null|NULL)$/.test(text)) return '';
  const value = KUBECTL_SCALARS.find(({ test }) => test.test(text))?.resolve(text) ?? text;
  // A fraction is printed as a 32-bit float. See convertToJSONableObject in sigs.k8s.io/yaml.
  const isFraction = typeof value === 'number' && !Number.isInteger(value);
  return String(isFraction ? Number(value.toPrecision(7)) : value);
}
