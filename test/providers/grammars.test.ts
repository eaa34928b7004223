import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { applyOptionsFrom } from '../../src/cli/apply-options.js';
import { providerRequestFrom } from '../../src/cli/provider-options.js';
import { parseProviderReference } from '../../src/model/provider-request.js';
import { RefitError } from '../../src/support/errors.js';
import { formatImage, parseImage } from '../../src/support/image.js';

const seeded = { seed: 20_261_225, numRuns: 1000 };
const noise = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((all) => all.join(''));
const DIGEST = `sha256:${'ab'.repeat(32)}`;

describe('image references', () => {
  it.each([
    ['etcd', { name: 'etcd' }],
    ['registry.k8s.io/etcd:3.5.21-0', { repository: 'registry.k8s.io', name: 'etcd', tag: '3.5.21-0' }],
    ['mirror:5000/a/b', { repository: 'mirror:5000/a', name: 'b' }],
    [`[fd00::1]:5000/b:v1@${DIGEST}`, { repository: '[fd00::1]:5000', name: 'b', tag: 'v1', digest: DIGEST }],
  ])('reads %s', (text, parts) => expect(parseImage(text)).toEqual(parts));

  it.each([
    '',
    'a//b',
    '/a',
    'a/',
    'a:',
    'a/B',
    'a b',
    'https://a/b',
    'a@sha256:12',
    'a:b:c',
    'a/b:5000/c',
    'a\n',
  ])('refuses %j', (text) => expect(parseImage(text)).toBeUndefined());

  it('finds again the parts that a reference was made of', () => {
    const word = fc.stringMatching(/^[a-z0-9]{1,6}([._-][a-z0-9]{1,4}){0,2}$/);
    const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
    const image = fc.record({
      repository: optional(
        fc
          .tuple(fc.constantFrom('r.example', 'r.example:443'), fc.array(word, { maxLength: 3 }))
          .map((parts) => parts.flat().join('/')),
      ),
      name: word,
      tag: optional(fc.stringMatching(/^\w[\w.-]{0,20}$/)),
      digest: optional(fc.constant(DIGEST)),
    });
    fc.assert(
      fc.property(image, (parts) => void expect(parseImage(formatImage(parts))).toEqual(parts)),
      seeded,
    );
  });

  it('loses nothing of any text that it accepts', () => {
    const text = noise('a', 'b1', 'Z', '/', ':', '@', '.', '-', '_', ' ', '5000', DIGEST);
    fc.assert(
      fc.property(text, (written) =>
        [undefined, written].includes(parseImage(written) && formatImage(parseImage(written))),
      ),
      seeded,
    );
  });
});

describe('provider references', () => {
  const parse = (text) => parseProviderReference('InfrastructureProvider', text);

  it.each([
    ['capt-system/tinkerbell:v0.7.0', { namespace: 'capt-system', name: 'tinkerbell', version: 'v0.7.0' }],
    ['Tinkerbell:v0.7.0', { namespace: undefined, name: 'tinkerbell', version: 'v0.7.0' }],
    ['NS/x:v1.0.0-RC.1', { namespace: 'ns', name: 'x', version: 'v1.0.0-RC.1' }],
  ])('reads %s', (text, parts) => expect(parse(text)).toMatchObject(parts));

  it.each([
    ...['tinkerbell', 'capt-system/tinkerbell', 'tinkerbell:'].map((text) => [text, 'names no version']),
    ...['/t:v0.7.0', 'a/b/c:v1.0.0', ':v1.0.0', 'a:b:c', 'tink_bell:v0.7.0'].map((text) => [
      text,
      'is malformed',
    ]),
    ...['a:latest', 'a:v1.2', 'a:..'].map((text) => [text, 'not of the form v1.2.3']),
  ])('refuses %s', (text, problem) => expect(() => parse(text)).toThrow(problem));

  it('gives parts that are safe in a path, or else a usage error', () => {
    const text = noise('a', 'B', '/', ':', 'v1.2.3', ':v1.2.3', '-rc.1', '+b', '..', ' ', '\0', '%', '_');
    const property = fc.property(text, (written) => {
      let parts;
      try {
        parts = parse(written);
      } catch (error) {
        return error instanceof RefitError && error.code === 'usage';
      }
      return [parts.namespace ?? 'a', parts.name, parts.version].every((part) =>
        /^[a-z0-9][\w.+-]*$/.test(part),
      );
    });
    fc.assert(property, seeded);
  });
});

describe('flags', () => {
  it('takes references repeated or between commas', () => {
    const { targets } = providerRequestFrom({ addon: ['a:v1.0.0,b:v2.0.0'], core: ['cluster-api:v1.11.2'] });
    expect(targets.map(({ type, name }) => `${type} ${name}`)).toEqual([
      'CoreProvider cluster-api',
      'AddonProvider a',
      'AddonProvider b',
    ]);
  });

  it('refuses a contract beside a version', () => {
    expect(() => providerRequestFrom({ contract: 'v1beta2', core: ['cluster-api:v1.11.2'] })).toThrow(
      '--contract',
    );
  });

  it("reads the timeout as clusterctl's seconds or as a duration", () => {
    const timeout = (text) => applyOptionsFrom({ waitProviderTimeout: text }).providerTimeout;
    expect([timeout('300'), timeout('2m')]).toEqual([300_000, 120_000]);
    expect(() => timeout('soon')).toThrow('--wait-provider-timeout takes a duration');
    expect(() => timeout('0')).toThrow('longer than 0');
  });
});
