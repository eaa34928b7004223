import { blocker, type Finding } from '../../plan/finding.js';
import type { Policy } from '../../plan/policy.js';
import { REDACTED } from '../../secrets/placeholders.js';
import { mapTexts, textsOf } from '../../support/fields.js';
import { type Json, sameJson } from '../../support/json.js';
import type { TemplateSpec, WorkerSpec } from './schema.js';
import {
  type Config,
  findNodeGroup,
  type NodeGroup,
  nodeGroupsOf,
  placeOf,
  type Specs,
  withClusterSpec,
  withSpec,
  workersOf,
} from './specs.js';
import { minorsBetween, stepTowards } from './versions.js';

/**
 * The specs on the way from `start` to `goal`, which have the same groups, one minor at a time. Every other edit
 * is in the first. The last has the goal's versions, but may still hold a pin that could not be removed with them.
 */
export function hopsBetween(start: Specs, goal: Specs): Specs[] {
  const minor = stepTowards(start.cluster.spec.kubernetesVersion, goal.cluster.spec.kubernetesVersion);
  const workers = goal.cluster.spec.workerNodeGroupConfigurations?.map((worker) => ({
    ...worker,
    kubernetesVersion: nextPin(worker, start, goal, minor),
  }));
  const hop = withClusterSpec(goal, { kubernetesVersion: minor, workerNodeGroupConfigurations: workers });
  return groupsBehind(hop, goal).length === 0 ? [hop] : [hop, ...hopsBetween(hop, goal)];
}

/** A group's pin in the hop that takes the cluster to `clusterMinor`. */
function nextPin(wanted: WorkerSpec, start: Specs, goal: Specs, clusterMinor: string): string | undefined {
  const old = workersOf(start).find(({ name }) => name === wanted.name);
  if (!old) return wanted.kubernetesVersion;
  const from = start.cluster.spec.kubernetesVersion;
  const final = wanted.kubernetesVersion ?? goal.cluster.spec.kubernetesVersion;
  const ceiling = minorsBetween(final, clusterMinor) > 0 ? final : clusterMinor;
  const minor = stepTowards(old.kubernetesVersion ?? from, ceiling);
  if (!old.kubernetesVersion) return minor === wanted.kubernetesVersion ? minor : undefined;
  // The webhook refuses to remove a pin in the write that raises the cluster's version.
  const canUnpin = !wanted.kubernetesVersion && from === clusterMinor && minor === clusterMinor;
  return canUnpin ? undefined : minor;
}

function groupsBehind(hop: Specs, goal: Specs): NodeGroup[] {
  return nodeGroupsOf(hop).filter((group) => group.minor !== findNodeGroup(goal, group.name)?.minor);
}

/** Gives each group that is short of its final version the policy's image for the minor it has reached. */
export function withHopImages(
  hop: Specs,
  goal: Specs,
  policy: Policy,
): { specs: Specs; findings: Finding[] } {
  const cluster = hop.cluster.object.metadata.name;
  const [machines, templates] = [new Map(hop.machines), new Map(hop.templates)];
  let { datacenter } = hop;
  const findings: Finding[] = [];

  for (const { minor, machine, template, imageUrl, role } of groupsBehind(hop, goal)) {
    const machineConfig = machine.spec.osImageURL ? machine.object.metadata.name : undefined;
    const setsDatacenter = !machineConfig && role === 'control-plane';
    if (!imageUrl || !(machineConfig || setsDatacenter || template)) continue;
    const osImageURL = hopImage(policy, { minor, cluster, machineConfig });
    if (osImageURL === undefined || osImageURL.includes(REDACTED)) {
      findings.push(missingImage(goal, minor, osImageURL !== undefined));
      continue;
    }
    if (machineConfig) machines.set(machineConfig, withSpec(machine, { osImageURL }));
    if (setsDatacenter) datacenter = withSpec(datacenter, { osImageURL });
    if (template) {
      const spec = mapTexts(template.spec, (text, path) => (isImagePath(path) ? osImageURL : text));
      templates.set(template.object.metadata.name, { ...template, spec });
      findings.push(...checkWorkflow(template, minor));
    }
  }
  return { specs: { ...hop, datacenter, machines, templates }, findings };
}

function checkWorkflow(template: Config<TemplateSpec>, minor: string): Finding[] {
  const images = imagesIn(template.spec);
  if (images.length === 0) {
    const message = `The workflow has no IMG_URL in which to put the image for ${minor}. Upgrade one minor a plan.`;
    return [blocker('hop-image-missing', message, placeOf(template, 'spec'))];
  }
  if (!template.stored || !sameJson(imagesIn(template.stored.spec), images)) return [];
  const message =
    "The workflow's IMG_URL is still today's, so the last round would put nodes back on that image. Point it at one built for the final version.";
  return [blocker('image-version', message, placeOf(template, 'spec'))];
}

function isImagePath(path: string): boolean {
  return path.endsWith('.IMG_URL');
}

export function imagesIn(workflow: Json): string[] {
  return [...textsOf(workflow)].filter(([path]) => isImagePath(path)).map(([, url]) => url);
}

/** The most specific entry wins: one for the machine config, then one for the cluster. */
function hopImage(policy: Policy, wanted: { minor: string; cluster: string; machineConfig?: string }) {
  const weight = (entry: Policy['hopImages'][number]) =>
    (entry.machineConfig ? 2 : 0) + (entry.cluster ? 1 : 0);
  const entries = policy.hopImages.filter(
    ({ kubernetesVersion, cluster = wanted.cluster, machineConfig = wanted.machineConfig }) =>
      kubernetesVersion === wanted.minor &&
      cluster === wanted.cluster &&
      machineConfig === wanted.machineConfig,
  );
  return entries.sort((a, b) => weight(b) - weight(a))[0]?.osImageURL;
}

function missingImage({ cluster }: Specs, minor: string, hasCredentials: boolean): Finding {
  const fix = hasCredentials
    ? "The policy's URL for it holds credentials, which a plan cannot carry; give one without."
    : `Add {kubernetesVersion: "${minor}", osImageURL: <its URL>} to hopImages in the policy document, or upgrade one minor a plan.`;
  const message = `Kubernetes rises one minor at a time, and there is no OS image for ${minor}, which lies on the way. ${fix}`;
  return blocker('hop-image-missing', message, placeOf(cluster, 'spec', 'kubernetesVersion'));
}
