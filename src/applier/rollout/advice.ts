import { type Cluster, groupsOf } from '../../model/cluster.js';
import type { Group } from '../../model/group.js';
import { isAtBrake, isBraked, isWaitingForHost, nameInPlan } from '../../model/machine.js';
import { NO_OWNER } from '../../model/mark-owner.js';
import { isHeldByRefit } from '../../model/marks.js';
import { decide } from '../../rollout/decide.js';
import { minorOf } from '../../support/version.js';
import { listOf } from '../../support/words.js';
import { debtsOf } from './debts.js';
import { markedObjects } from './marks.js';
import { stateOf } from './pace.js';
import { readUnplanned } from './read.js';
import { labelOf } from './rounds.js';

interface Advice {
  cautions: string[];
  /** The groups whose controllers are free to claim any spare that matches them. */
  openClaims: string[];
  /** Parking would hold a group, or lift a brake that keeps it from healing. */
  shouldPark: boolean;
}

/** What is safe to do next with a cluster that no run is working on. */
export function adviceOn(cluster: Cluster): Advice {
  const paced = groupsOf(cluster).filter(({ strategy }) => !['InPlace', 'Provider'].includes(strategy.type));
  const reading = readUnplanned(cluster, NO_OWNER, paced);
  const { actions } = decide(stateOf(markedObjects(cluster).length > 0 ? [reading] : [], 'rest'));
  const unheld = new Set(actions.flatMap((action) => (action.do === 'hold' ? action.group : [])));
  const openClaims = reading.round.groups.filter(({ id }) => unheld.has(id)).map(({ label }) => label);
  return { cautions: describeLeftovers(cluster), openClaims, shouldPark: actions.length > 0 };
}

/** What the operator must know about a cluster that is left with marks on it. */
export function describeLeftovers(cluster: Cluster): string[] {
  const { controlPlane, manager, source } = cluster;
  const held = cluster.workers.filter((group) => isHeldByRefit(group.object));
  const behind = manager.skipsVersionPreflight
    ? []
    : held.filter((group) => isMinorBehind(group, controlPlane));
  const braked = groupsOf(cluster).filter((group) =>
    group.machines.some((each) => isBraked(each) && !each.deleting),
  );
  const waiting = groupsOf(cluster).flatMap((group) => group.machines.filter(isAtBrake));
  const names = (groups: Group[]) => listOf(groups.map(labelOf));

  const lines: string[] = [];
  if (source && isHeldByRefit(source.object)) {
    lines.push(`${manager.title} stays paused until its specs are as planned.`);
  }
  if (controlPlane && isHeldByRefit(controlPlane.object)) {
    lines.push('the control plane is held, and cannot heal itself until the plan is resumed or abandoned.');
  }
  if (held.length > 0) {
    lines.push(
      `${names(held)} ${held.length === 1 ? 'is' : 'are'} held. ` +
        'A held group does not scale, even for an autoscaler, and an old node that fails may stay failed.',
    );
  }
  if (behind.length > 0) {
    lines.push(
      `a minor behind the control plane, and so unable to replace an old machine: ${names(behind)}.`,
    );
  }
  if (braked.length > 0) {
    lines.push(
      `brakes stay on in ${names(braked)}, where a node that fails is not replaced until the next run.`,
    );
  }
  if (waiting.length > 0) {
    lines.push(`marked for deletion, and stopped at a brake: ${listOf(waiting.map(nameInPlan))}.`);
  }
  const hostless = held.filter(({ inventory, machines }) => inventory && machines.some(isWaitingForHost));
  if (hostless.length > 0) {
    lines.push(
      `in ${names(hostless)}, a Machine waits for a host. No hold stops it, so it wipes the first spare that matches.`,
    );
  }
  const owed = debtsOf(cluster).map(({ host }) => host);
  if (owed.length > 0) lines.push(`the after-host command has yet to pass for ${listOf(owed)}.`);
  return lines.map((line) => `${cluster.name}: ${line}`);
}

function isMinorBehind({ machines }: Group, controlPlane: Group | undefined): boolean {
  const ahead = controlPlane?.version;
  return ahead !== undefined && machines.some(({ version = ahead }) => minorOf(version) !== minorOf(ahead));
}
