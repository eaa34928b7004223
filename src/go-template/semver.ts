// Mirrors `version.go` and `constraints.go` in Masterminds/semver, which Sprig uses. npm's ranges have other rules.
import semver from 'semver';
import { TemplateError, Undecided } from './faults.js';

const LABEL = String.raw`[\w-]{1,64}(?:\.[\w-]{1,64}){0,16}`.replaceAll('\\w', '\\da-zA-Z');
const pattern = (part: string) =>
  String.raw`v?(${part})(?:\.(${part}))?(?:\.(${part}))?(?:-(${LABEL}))?(?:\+(${LABEL}))?`;
const NUMBER = String.raw`0|[1-9]\d{0,14}`;
const VERSION = new RegExp(`^${pattern(NUMBER)}$`);
const CONSTRAINT = new RegExp(`^(!=|[<>]=?|[=~^]?)${pattern(`${NUMBER}|[xX*]`)}$`);

const unsupported = (what: string) => new Undecided(`has a ${what} that refit does not evaluate`);

export class Version {
  readonly original: string;
  readonly numbers: bigint[];
  readonly prerelease: string;
  readonly metadata: string;

  constructor(text: string) {
    const match = VERSION.exec(text);
    // Releases of the library differ on leading zeros.
    if (!match && /^v?\d[\w.+-]*$/.test(text)) throw unsupported('version');
    if (!match) throw new TemplateError('its argument is not a version');
    const [, major = 0, minor = 0, patch = 0, prerelease = '', metadata = ''] = match;
    this.original = text;
    this.numbers = [major, minor, patch].map(BigInt);
    this.prerelease = prerelease;
    this.metadata = metadata;
    if (!semver.valid(String(this))) throw unsupported('version');
  }

  field(name: string): bigint | string {
    const [Major, Minor, Patch] = this.numbers;
    const { prerelease: Prerelease, metadata: Metadata, original: Original } = this;
    const fields = { Major, Minor, Patch, Prerelease, Metadata, Original, String: String(this) };
    const value = new Map(Object.entries(fields)).get(name);
    if (value === undefined) throw new Undecided(`reads a version's ${name}, which refit does not evaluate`);
    return value;
  }

  toString(): string {
    const { numbers, prerelease, metadata } = this;
    return `${numbers.join('.')}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
  }
}

function meets(version: Version, constraint: string) {
  const [, operator, ...parts] = CONSTRAINT.exec(constraint) ?? [];
  const wild = parts.slice(0, 3).findIndex((part) => !/^\d/.test(part ?? ''));
  const [given, prerelease] = [parts.slice(0, wild < 0 ? 3 : wild), parts[3]];
  // The library has cases of its own for a major version of 0.
  if (!Number(given[0]) || (operator === '!=' && wild >= 0)) throw unsupported('constraint');
  const order = semver.compare(
    String(version),
    String(new Version(`${given.join('.')}${prerelease ? `-${prerelease}` : ''}`)),
  );
  const shares = (count: number) =>
    given.slice(0, count).every((part, index) => part === String(version.numbers[index]));
  const isEqual = wild < 0 ? order === 0 : order >= 0 && shares(wild);
  // What a constraint leaves out is a wildcard, so 1.30.2 is not above 1.30.
  const isAbove = order > 0 && !(wild >= 0 && shares(wild));
  const holds = new Map([
    ['!=', !isEqual],
    ['>', isAbove],
    ['>=', order >= 0],
    ['<', order < 0],
    ['<=', !isAbove],
    ['~', order >= 0 && shares(2)],
    ['^', order >= 0 && shares(1)],
  ]).get(operator ?? '');
  return { holds: holds ?? isEqual, operator, hasPrerelease: prerelease !== undefined };
}

/** A pre-release, such as `v1.33.5-k0s.0`, meets only a constraint that has a pre-release too. */
export function semverCompare(constraints: string, text: string): boolean {
  const version = new Version(text);
  const alternatives = constraints.split('||').map((alternative) => {
    const each = alternative
      .trim()
      .replace(/([<>=~^]) +(?=[v\d])/g, '$1')
      .split(/ ?, ?| /)
      .map((constraint) => meets(version, constraint));
    if (each.some(({ holds }) => !holds)) return false;
    if (!version.prerelease || each.every(({ hasPrerelease }) => hasPrerelease)) return true;
    // Releases of the library differ on these.
    if (each.some(({ hasPrerelease, operator }) => hasPrerelease || operator === '!='))
      throw unsupported('constraint');
    return false;
  });
  return alternatives.includes(true);
}
