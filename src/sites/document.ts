import { dirname, isAbsolute, join } from 'node:path';
import { closest } from 'fastest-levenshtein';
import * as z from 'zod';
import { readText } from '../inputs/text.js';
import { parseSettings, sourceOf } from '../inputs/yaml.js';
import { faultsOf, strict } from '../model/settings.js';
import { badInput, formatLocation } from '../support/errors.js';
import { textAt } from '../support/json.js';

/** Far more than one machine can apply in a window. */
const MOST_SITES = 5000;

/** One management cluster. Its paths are as seen from the working folder. */
export interface Site {
  name: string;
  files: string[];
  kubeconfig?: string;
  context?: string;
}

export interface FleetDocument {
  name: string;
  sites: Site[];
  waves: string[][];
  parallel: number;
  maxFailures: number;
}

/** A site's name is also the name of its plan's file. Shops are often known by a number. */
export const siteNameSchema = z
  .string('expected a name. Put a number in quotes')
  .regex(/^[a-z\d][\w.-]{0,99}$/i, 'expected a name of letters, digits, "-", "_" and "."');

const path = z.string('expected a path').min(1, 'expected a path');

const siteSchema = strict({
  name: siteNameSchema,
  files: z.union(
    [path.transform((one) => [one]), z.array(path).min(1)],
    'expected a list of files or folders',
  ),
  kubeconfig: path.nullish(),
  context: z.string('expected the name of a context').nullish(),
});

const documentSchema = strict({
  apiVersion: z.literal('refit.dev/v1', 'expected refit.dev/v1'),
  kind: z.literal('Fleet', 'expected Fleet'),
  metadata: z.looseObject({ name: z.string('expected a name') }, 'expected a name'),
  spec: strict({
    sites: z
      .array(siteSchema, 'expected a list of sites')
      .min(1, 'expected a site')
      .max(MOST_SITES, `expected at most ${MOST_SITES} sites`),
    waves: z
      .array(z.array(siteNameSchema, 'expected a list of sites, such as [store-01]'), 'expected a list')
      .nullish(),
    parallel: z.int('expected a whole number').min(1, 'expected 1 or more').nullish(),
    maxFailures: z.int('expected a whole number').min(0, 'expected 0 or more').nullish(),
  }).superRefine(({ sites, waves }, context) => {
    const refuse = (message: string, ...path: (string | number)[]) =>
      context.addIssue({ code: 'custom', message, path });
    // Some file systems would give two names that differ only in case the same file.
    const seen = new Set<string>();
    for (const [index, { name }] of sites.entries()) {
      if (seen.has(name.toLowerCase())) refuse(`${name} is listed twice`, 'sites', index, 'name');
      seen.add(name.toLowerCase());
    }
    const names = sites.map(({ name }) => name);
    const unplaced = new Set(names);
    for (const [index, wave] of (waves ?? []).entries()) {
      for (const name of wave.filter((each) => !unplaced.delete(each))) {
        const fault = names.includes(name)
          ? 'is in two waves'
          : `is not a site; the nearest is ${closest(name, names)}`;
        refuse(`${name} ${fault}`, 'waves', index);
      }
    }
  }),
});

/** Its relative paths are read from `folder`. */
export async function readFleetDocument(file: string, folder = dirname(file)): Promise<FleetDocument> {
  const documents = parseSettings(sourceOf(await readText(file), file));
  const [document, another] = documents;
  if (another) throw badInput('a Fleet is the only document in its file.', another.locate());
  if (!document || !/^fleet$/i.test(textAt(document.value, 'kind') ?? ''))
    throw badInput('this is not a Fleet. It needs apiVersion: refit.dev/v1 and kind: Fleet.', { file });
  const parsed = documentSchema.safeParse(document.value);
  if (!parsed.success) {
    const [first, ...others] = faultsOf(parsed.error).slice(0, 20);
    const more = others.map(({ path, problem }) => `${formatLocation(document.locate(path))}: ${problem}.`);
    throw badInput([`${first?.problem}.`, ...more].join('\n'), document.locate(first?.path));
  }

  const { sites, waves, parallel, maxFailures } = parsed.data.spec;
  const beside = (each: string) => (isAbsolute(each) ? each : join(folder, each));
  return {
    name: parsed.data.metadata.name,
    sites: sites.map(({ name, files, kubeconfig, context }) => ({
      name,
      files: files.map(beside),
      kubeconfig: kubeconfig ? beside(kubeconfig) : undefined,
      // Whichever context happens to be current is not a safe guess at one site of many.
      context: context || (kubeconfig ? undefined : name),
    })),
    waves: waves ?? [],
    parallel: parallel ?? 8,
    maxFailures: maxFailures ?? 0,
  };
}
