import { Kind } from '../../kube/kinds.js';
import { groupLabel } from '../../model/group.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import type { Policy } from '../../plan/policy.js';
import { hostsAtRisk, isNodeStep } from '../../plan/step.js';
import { groupBy, unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { objectsAt, textsAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import type { Supply } from './supply.js';
import type { Task } from './timeline.js';
import { endsBefore, listMoves, type Move } from './work.js';

const ONE_CLAIM_AT_A_TIME = '--tinkerbellmachine-concurrency=1';

/** Tinkerbell's provider does not lock a host while it claims it. */
export function doubleClaims({ fleet }: PlanContext, moves: Move[], supply: Supply): Finding[] {
  const isSerial = fleet.objects
    .ofType(Kind.deployment)
    .flatMap((deployment) => objectsAt(deployment, 'spec.template.spec.containers'))
    .some((container) => textsAt(container, 'args').includes(ONE_CLAIM_AT_A_TIME));
  if (isSerial) return [];
  const claimers = groupBy(
    moves.filter((move) => move.claims > 0),
    (move) => move.pool,
  );
  const areSideBySide = (a: Move, b: Move) => a !== b && !endsBefore(a, b) && !endsBefore(b, a);
  const racing = [...claimers].flatMap(([pool, ofPool]) => {
    if (!pool) return [];
    const rivals = supply.rivalsOf(pool).flatMap((rival) => claimers.get(rival) ?? []);
    return ofPool.filter((move) => rivals.some((rival) => areSideBySide(move, rival)));
  });
  if (racing.length === 0) return [];
  return [
    warning(
      'double-claim',
      `${listMoves(racing)} draw on the same spares, and Tinkerbell's provider can give one host ` +
        'to two machines that ask at once. Apply staggers their starts and halts if it happens. ' +
        `Run the provider with ${ONE_CLAIM_AT_A_TIME} to rule it out.`,
    ),
  ];
}

/** Apply starts nothing that it could not finish or park within its window. */
export function overlongSteps(tasks: Task[], { windowMinutes, minutesPerHost }: Policy): Finding[] {
  const time = (minutes: number) => formatDuration(minutes * MINUTE);
  const tooLong = (subject: string, cluster?: string) =>
    warning(
      'window-too-short',
      `${subject}, so it does not fit a window of ${time(windowMinutes)}. Give it a longer window.`,
      { cluster },
    );
  if (minutesPerHost > windowMinutes && tasks.some(({ step }) => isNodeStep(step))) {
    return [tooLong(`One host takes about ${time(minutesPerHost)}`)];
  }
  return tasks.flatMap(({ step, commitment }) => {
    if (commitment <= windowMinutes * 60 || !isNodeStep(step)) return [];
    const group = `${step.cluster} ${groupLabel(step)}`;
    return tooLong(`${group} takes about ${time(commitment / 60)} before it can be parked`, step.cluster);
  });
}

export function uncountedSpares(moves: Move[]): Finding[] {
  const uncounted = moves.filter((move) => move.claims > 0 && !move.pool);
  const onTinkerbell = uncounted.filter(({ group }) => group.selector);
  const elsewhere = uncounted.filter(({ group }) => !group.selector);
  const findings: Finding[] = [];
  if (onTinkerbell.length > 0) {
    const message = `Spares were not counted for ${listMoves(onTinkerbell)}, and no host is named: refit saw no Hardware. Give it the hardware CSV or let it read the cluster.`;
    findings.push(warning('spares-not-counted', message));
  }
  if (elsewhere.length > 0) {
    const message = `Spares were not counted for ${listMoves(elsewhere)}: there is no Tinkerbell hardware selector, so steps name Machines. Make sure that the infrastructure has room for the new ones.`;
    findings.push(note('spares-not-counted', message));
  }
  return findings;
}

/** A server that was dropped from the CSV may since have been put to another use. */
export function unlistedSpares({ desired, fleet }: PlanContext, moves: Move[]): Finding[] {
  if (!desired.hosts) return [];
  const listed = new Set(desired.hosts.map((row) => row.hostname));
  const scaledAway = new Set(moves.flatMap(({ step }) => (step.kind === 'nodes.scale' ? step.hosts : [])));
  const hosts = unique(moves.flatMap(({ step }) => hostsAtRisk(step).filter((host) => !listed.has(host))))
    .filter((host) => scaledAway.has(host) || !fleet.hosts.get(host)?.owner)
    .sort();
  if (hosts.length === 0) return [];
  const message =
    `This plan could wipe ${listOf(hosts)}, which the hardware CSV does not list. ` +
    'A spare stays claimable until its Hardware is deleted. Add the rows back, or plan with --prune-hardware.';
  return [warning('spare-not-listed', message)];
}
