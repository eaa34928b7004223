import { clusterKey } from '../../model/cluster.js';
import type { PlannedCluster } from '../../plan/cluster.js';
import { clusterOf, isClusterStep, type Step } from '../../plan/step.js';
import { isHardwareStep, isNodeStep, traitsOf } from '../../plan/step-traits.js';
import { groupBy, isDefined, unique } from '../../support/collections.js';
import { listOf } from '../../support/words.js';
import { type Causes, causesIn } from './causes.js';
import { diffsOf, type ObjectDiff } from './diffs.js';
import { hostDiffsOf } from './hardware.js';
import { likenessOf, oddityOf, type Trait, traitOf, traitsOfRound } from './likeness.js';
import { blanking, foldAll } from './names.js';
import { type Spans, type StepView, stepViews } from './steps.js';
import type { PlanData } from './view.js';

/** `title` is set where there are several. */
export type RoundView = { title?: string; diffs: ObjectDiff[]; steps: StepView[] };

/** A cluster, a set of clusters that change alike, or a part of the management cluster. */
export type Section = {
  title: string;
  /** Such as the versions and the wave. */
  tags: string[];
  notes: string[];
  clusters: string[];
  /** How it differs from what most clusters do. */
  oddity?: string;
  rounds: RoundView[];
};

/** One cluster's part of the plan. `traits` describe it with its own names masked, so that clusters can be compared. */
interface Outline {
  cluster: PlannedCluster;
  name: string;
  steps: Step[];
  traits: Trait[];
}

const TITLES: Record<string, string> = { hardware: 'Hardware', class: 'Cluster classes' };

export function sectionsOf(plan: PlanData, spans: Spans): Section[] {
  const shared = plan.steps.filter((step) => !isClusterStep(step));
  const causes = causesIn(plan.steps);
  const areas = groupBy(shared, (step) => TITLES[traitsOf(step).area] ?? 'Management cluster');
  const sharedSections = [...areas].map(([title, steps]) => ({
    title,
    tags: [],
    notes: [],
    clusters: [],
    rounds: [roundOf(steps, causes, spans)],
  }));
  return [...sharedSections, ...clusterSections(plan, spans)];
}

function roundOf(steps: Step[], causes: Causes, spans: Spans): RoundView {
  const diffs = steps.flatMap((step) => (isHardwareStep(step) ? hostDiffsOf(step) : diffsOf(step, causes)));
  return { diffs, steps: stepViews(steps, spans) };
}

function clusterSections(plan: PlanData, spans: Spans): Section[] {
  const stepsOf = groupBy(plan.steps.filter(isClusterStep), (step) => clusterKey(clusterOf(step)));
  const namesakes = groupBy(plan.clusters, ({ name }) => name);
  const outlines = plan.clusters.map((cluster) => {
    const name = namesakes.get(cluster.name)?.length === 1 ? cluster.name : clusterKey(cluster);
    return outlineOf(cluster, name, stepsOf.get(clusterKey(cluster)) ?? []);
  });
  const folds = [...groupBy(outlines, likenessOf).values()];
  const usual = folds.find((alike) => alike.length > outlines.length / 2) ?? [];
  const hasWaves = plan.clusters.some(({ wave }) => wave > 1);
  return unique([usual, ...folds]).flatMap((alike) => foldedSection(alike, usual, hasWaves, spans) ?? []);
}

function roundsOf(cluster: PlannedCluster, steps: Step[], spans: Spans): RoundView[] {
  const byRound = groupBy(steps, ({ round }) => round);
  return [...byRound].map(([round, ofRound]) => ({
    title: byRound.size > 1 && round > 0 ? `Round ${round} of ${cluster.rounds.length}` : undefined,
    ...roundOf(ofRound, causesIn(ofRound, cluster.rounds[round - 1]?.groups.length), spans),
  }));
}

function outlineOf(cluster: PlannedCluster, name: string, steps: Step[]): Outline {
  // Hosts and times are not compared, and in a fleet that shares its pools the hosts are slow to sort.
  const hostless = steps.map((step) => (isNodeStep(step) ? { ...step, hosts: [], mayWipe: [] } : step));
  const rounds = roundsOf(cluster, hostless, new Map());
  const templates = steps.flatMap((step) => ('templateKind' in step ? [step.from, step.to] : []));
  const blank = blanking([cluster.name, ...templates.filter(isDefined)]);
  const traits = [...tagsOf(cluster).map((tag) => traitOf(tag, tag)), ...rounds.flatMap(traitsOfRound)];
  const keyed = traits.map(({ key, words }) => ({ key: blank(key), words }));
  return { cluster, name, steps, traits: keyed };
}

export function versionsOf({ from, to }: PlannedCluster): string | undefined {
  return from && to && from !== to ? `${from} → ${to}` : undefined;
}

function tagsOf(cluster: PlannedCluster): string[] {
  const versions = versionsOf(cluster);
  return [
    versions && `Kubernetes ${versions}`,
    cluster.from === undefined && cluster.to !== undefined ? `new, Kubernetes ${cluster.to}` : undefined,
    cluster.gitOps ? `written by ${cluster.gitOpsTool ?? 'Flux'}` : undefined,
  ].filter(isDefined);
}

function foldedSection(
  alike: Outline[],
  usual: Outline[],
  hasWaves: boolean,
  spans: Spans,
): Section | undefined {
  const [shown] = alike;
  if (!shown) return undefined;
  const clusters = alike.map(({ name }) => name);
  const folding = [
    `Clusters ${foldAll(clusters)}`,
    `Shown for ${shown.name}. The others differ in names and hosts.`,
  ];
  const notes = alike.length > 1 ? folding : [];
  if (shown.steps.length === 0) notes.push('An edit to its class reaches it, and should replace no node.');
  return {
    title: alike.length > 1 ? `${alike.length} clusters alike` : `Cluster ${shown.name}`,
    tags: [...tagsOf(shown.cluster), ...(hasWaves ? [wavesOf(alike)] : [])],
    notes,
    clusters,
    oddity:
      usual.length > alike.length && usual[0]
        ? oddityOf(shown.traits, usual[0].traits, usual.length)
        : undefined,
    rounds: roundsOf(shown.cluster, shown.steps, spans),
  };
}

function wavesOf(alike: Outline[]): string {
  const waves = unique(alike.map(({ cluster }) => cluster.wave)).sort((a, b) => a - b);
  const [first = 0, last = 0] = [waves[0], waves.at(-1)];
  if (first === last) return `wave ${first}`;
  const isUnbroken = waves.length > 2 && last - first + 1 === waves.length;
  return `waves ${isUnbroken ? `${first} to ${last}` : listOf(waves.map(String))}`;
}
