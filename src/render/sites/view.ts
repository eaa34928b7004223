import { isClusterStep } from '../../plan/step.js';
import { hostsAtRisk, isHardwareStep } from '../../plan/step-traits.js';
import {
  type FleetPlan,
  hasWork,
  type SitePlan,
  type Verdict,
  verdictOf,
  wavesOf,
} from '../../sites/fleet-plan.js';
import { groupBy, isDefined, sum, unique } from '../../support/collections.js';
import { perObject } from '../../support/memoized.js';
import { count, listOf } from '../../support/words.js';
import { oneLine } from '../terminal.js';
import type { FieldDiff, ObjectDiff } from '../view/diffs.js';
import { likenessOf, oddityOf, type Trait, traitOf, traitsOfRound } from '../view/likeness.js';
import { blanking, foldAll, foldNames } from '../view/names.js';
import { formatMinutes, type StepView, wipesUnnamed } from '../view/steps.js';
import type { Fact, Tone } from '../view/summary.js';
import { type PlanData, type PlanView, viewOf } from '../view/view.js';

/** Sites whose plans are alike, or that are unknown for the same reason. */
export interface Fold {
  title: string;
  tone: Tone;
  sites: string[];
  /** All of them in ranges, if there are several. */
  names?: string;
  headline: string;
  /** How it differs from the largest fold, and then its errors and warnings. */
  remarks: string[];
  /** The site that stands for the others, if there is more to show than the headline. */
  shown?: { site: string; plan: PlanData };
}

/** Every string in it is one line, free of control characters. */
export interface FleetView {
  headline: string;
  mergeWarning?: string;
  facts: Fact[];
  /** The largest fold with steps comes first. */
  folds: Fold[];
  digest: string;
}

type Outline = { site: SitePlan; verdict: Verdict; view?: PlanView; traits: Trait[] };

const TONES: Record<Verdict, Tone> = {
  unknown: 'danger',
  blocked: 'danger',
  changes: 'plain',
  'no-steps': 'calm',
};
const ADDRESS = /\b\d{1,3}(?:\.\d{1,3}){3}\b|\b(?:[\da-f]{2}:){5}[\da-f]{2}\b/g;
/** A site may be called 3 or 34. Masking that would also mask a count of nodes, or part of a version. */
const SMALL_NUMBER = /^(?:0|[1-9]\d{0,2})$/;

/** The sites are compared once, however many formats are drawn. */
export const fleetViewOf = perObject((fleet: FleetPlan): FleetView => {
  const outlines = fleet.sites.map(outlineOf);
  const folds = [...groupBy(outlines, likenessOf).values()].sort((a, b) => b.length - a.length);
  const usual = folds.find(([first]) => first?.verdict === 'changes') ?? [];
  const facts = [...standings(outlines), ...wipes(fleet), ...warnings(outlines), ...order(fleet)];
  return {
    headline: oneLine(`${fleet.name}: ${tallyOf(outlines)}.`),
    mergeWarning: outlines.find(({ view }) => view?.mergeWarning)?.view?.mergeWarning,
    facts,
    folds: unique([usual, ...folds]).flatMap((alike) => foldOf(alike, usual) ?? []),
    digest: fleet.digest,
  };
});

function outlineOf(site: SitePlan): Outline {
  const { name, plan, context } = site;
  const verdict = verdictOf(site);
  if (!plan) {
    const reason = blanking([name, context].filter(isDefined))(site.unknown).replace(ADDRESS, '*');
    return { site, verdict, traits: [traitOf([verdict, reason], '')] };
  }
  const view = viewOf(plan);
  const hosts = plan.steps.flatMap((step) => [...('hosts' in step ? step.hosts : []), ...hostsAtRisk(step)]);
  const templates = plan.steps.flatMap((step) => ('templateKind' in step ? [step.from, step.to] : []));
  const clusters = [
    ...plan.clusters.map((cluster) => cluster.name),
    ...plan.findings.map(({ cluster }) => cluster),
  ];
  const names = unique([name, ...clusters, ...templates, ...hosts].filter(isDefined));
  const blank = blanking(names.filter((each) => !SMALL_NUMBER.test(each)));
  const wiped = new Set(plan.steps.flatMap(hostsAtRisk)).size;
  const traits = [
    ...view.sections.flatMap(({ tags, clusters: alike, rounds }) => [
      ...tags.map((tag) => traitOf(tag, tag)),
      ...(alike.length > 1 ? [traitOf(alike.length, `${alike.length} clusters alike`)] : []),
      ...rounds.flatMap((round) => withoutOwnAddresses(round, plan)),
    ]),
    traitOf(['wipes', wiped], `may wipe ${count(wiped, 'host')}`),
    ...seriousIn(view).map(({ severity, code, message }) =>
      traitOf([severity, code, message], `${severity} ${code}`),
    ),
  ];
  return { site, verdict, view, traits: traits.map(({ key, words }) => ({ key: blank(key), words })) };
}

/**
 * Every site has addresses of its own. Those of hosts are masked, and so is one that stands on both sides of a change,
 * such as a mirror's. An address that changes is compared like any other value.
 */
function withoutOwnAddresses(round: { diffs: ObjectDiff[]; steps: StepView[] }, plan: PlanData): Trait[] {
  const { diffs, steps } = round;
  const isOfHosts = plan.steps.some(
    (step) => isHardwareStep(step) && step.id === steps[0]?.id && !isClusterStep(step),
  );
  const fields = diffs.flatMap((diff) => diff.fields);
  const addressesOn = (side: '-' | '+') =>
    new Set(fields.flatMap((field) => textOn(side, field).match(ADDRESS) ?? []));
  const [before, after] = [addressesOn('-'), addressesOn('+')];
  const isKept = (address: string) => isOfHosts || (before.has(address) && after.has(address));
  return traitsOfRound(round).map(({ key, words }) => ({
    key: key.replace(ADDRESS, (address) => (isKept(address) ? '*' : address)),
    words,
  }));
}

function textOn(side: '-' | '+', { before, after, lines }: FieldDiff): string {
  const own = lines.filter(({ sign }) => sign === side || sign === ' ').map(({ text }) => text);
  return [side === '-' ? before : after, ...own].join('\n');
}

const seriousIn = ({ findings }: PlanView) => findings.filter(({ severity }) => severity !== 'info');

function foldOf(alike: Outline[], usual: Outline[]): Fold | undefined {
  const [first] = alike;
  if (!first) return undefined;
  const { site, verdict, view, traits } = first;
  const findings = view ? seriousIn(view) : [];
  const [model] = usual;
  const isOdd = model && alike !== usual && site.plan?.steps.length && usual.length > 1;
  const hasMore = site.plan && (site.plan.steps.length > 0 || findings.length > 0);
  return {
    title: alike.length > 1 ? `${alike.length} sites alike` : `Site ${site.name}`,
    tone: verdict === 'no-steps' && findings.length > 0 ? 'caution' : TONES[verdict],
    sites: alike.map((each) => each.site.name),
    names: alike.length > 1 ? foldAll(alike.map((each) => each.site.name)) : undefined,
    headline: view
      ? `${verdict === 'blocked' && site.plan?.steps.length ? 'Blocked. ' : ''}${view.headline}`
      : oneLine(`Unknown: ${site.unknown}`),
    remarks: [
      ...(isOdd ? [oddityOf(traits, model.traits, usual.length)] : []),
      ...findings.map(({ severity, code, message }) => `${severity} ${code}: ${message}`),
    ],
    shown: hasMore && site.plan ? { site: site.name, plan: site.plan } : undefined,
  };
}

/** A site with no steps but a warning is not known to match its files. */
function standingOf({ verdict, view }: Outline) {
  return verdict === 'no-steps' && view && seriousIn(view).length > 0 ? 'warned' : verdict;
}

const STANDINGS = [
  { standing: 'changes', label: 'Change', tone: 'plain', words: 'with changes' },
  { standing: 'blocked', label: 'Blocked', tone: 'danger', words: 'blocked' },
  { standing: 'unknown', label: 'Unknown', tone: 'danger', words: 'unknown' },
  { standing: 'warned', label: 'Warnings only', tone: 'caution', words: 'with only warnings' },
  { standing: 'no-steps', label: 'Match', tone: 'calm', words: 'already matching' },
] as const;

function standingsOf(outlines: Outline[]) {
  const byStanding = groupBy(outlines, standingOf);
  return STANDINGS.flatMap((row) => {
    const names = byStanding.get(row.standing)?.map(({ site }) => site.name);
    return names ? { ...row, names } : [];
  });
}

function tallyOf(outlines: Outline[]): string {
  const parts = standingsOf(outlines).map(({ names, words }) => `${names.length} ${words}`);
  return `${count(outlines.length, 'site')}, ${listOf(parts)}`;
}

function standings(outlines: Outline[]): Fact[] {
  return standingsOf(outlines).map(({ label, tone, names }) => ({ label, tone, lines: [foldNames(names)] }));
}

function wipes({ sites }: FleetPlan): Fact[] {
  const plans = sites.filter(hasWork).map(({ plan }) => plan);
  const counts = plans
    .map(({ steps }) => new Set(steps.flatMap(hostsAtRisk)).size)
    .filter((hosts) => hosts > 0);
  const unnamed = plans.some(({ steps }) => steps.some(wipesUnnamed))
    ? ', and others that the plans cannot name'
    : '';
  if (counts.length === 0 && !unnamed) return [];
  const line = `Up to ${count(sum(counts), 'host')} at ${count(counts.length, 'site')}${unnamed}`;
  return [{ label: 'Wipes', tone: 'danger', lines: [line] }];
}

/** A short summary leaves folds out, and one of them may be the only site that is to lose its data. */
function warnings(outlines: Outline[]): Fact[] {
  const warned = outlines.flatMap(({ site, view }) =>
    (view?.findings ?? []).flatMap(({ severity, code }) => (severity === 'warning' ? { code, site } : [])),
  );
  const lines = [...groupBy(warned, ({ code }) => code)].map(
    ([code, all]) =>
      `${code}: ${foldNames(
        all.map(({ site }) => site.name),
        12,
      )}`,
  );
  return lines.length > 0 ? [{ label: 'Warnings', tone: 'caution', lines }] : [];
}

function order(fleet: FleetPlan): Fact[] {
  const waves = wavesOf(fleet);
  const [first] = waves;
  if (!first) return [];
  const sizes = listOf(
    waves.map(({ length }) => String(length)),
    12,
  );
  const lines = [
    `${count(waves.length, 'wave')} of ${sizes} ${sizes === '1' ? 'site' : 'sites'}, ${fleet.parallel} at a time. First: ${foldNames(first.map(({ name }) => name))}`,
    `Nothing new starts after ${count(fleet.maxFailures + 1, 'failure')}`,
  ];
  const minutes = sum(waves.map((wave) => minutesFor(wave, fleet.parallel)));
  return [
    { label: 'Order', tone: 'plain', lines },
    {
      label: 'Time',
      tone: 'plain',
      lines: [minutes > 0 ? `About ${formatMinutes(minutes)} of work` : 'Under a minute'],
    },
  ];
}

/** Each site starts as soon as a place is free. */
function minutesFor(wave: SitePlan[], parallel: number): number {
  const ends: number[] = [];
  for (const { plan } of wave) {
    const start = ends.length < parallel ? 0 : (ends.shift() ?? 0);
    ends.push(start + (plan?.forecast.minutes ?? 0));
    ends.sort((a, b) => a - b);
  }
  return ends.at(-1) ?? 0;
}
