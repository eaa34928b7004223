import type { ScalarTag, Tags } from 'yaml';

const BOOLEAN = 'tag:yaml.org,2002:bool';
const INTEGER = 'tag:yaml.org,2002:int';
const FLOAT = 'tag:yaml.org,2002:float';

function scalar(tag: string, test: RegExp, resolve: (text: string) => unknown): ScalarTag {
  return { tag, default: true, test, resolve };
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
