import { Kind } from '../../kube/kinds.js';
import { type Finding, note, warning } from '../../plan/finding.js';
import type { Policy } from '../../plan/policy.js';
import { groupBy, unique } from '../../support/collections.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { objectsAt, textsAt } from '../../support/json.js';
import { listOf } from '../../support/words.js';
import type { PlanContext } from '../context.js';
import type { Supply } from './supply.js';
import type { Task } from './timeline.js';
import { endsBefore, type Move, moveLabel } from './work.js';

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
      `${listOf(unique(racing.map(moveLabel)), 4)} draw on the same spares, and Tinkerbell's provider can give one host ` +
        'to two machines that ask at once. Apply staggers their starts and halts if it happens. ' +
        `Run the provider with ${ONE_CLAIM_AT_A_TIME} to rule it out.`,
    ),
  ];
}

/** A held control plane cannot heal, so apply never parks one half done. */
export function overlongControlPlanes(tasks: Task[], { windowMinutes }: Policy): Finding[] {
  const time = (minutes: number) => formatDuration(minutes * MINUTE);
  return tasks.flatMap(({ step, unbroken = 0 }) => {
    if (unbroken <= windowMinutes * 60 || !('cluster' in step)) return [];
    const message =
      `The control plane of ${step.cluster} takes about ${time(unbroken / 60)} and cannot be parked half done, ` +
      `so it does not fit a window of ${time(windowMinutes)}. Give it a longer window.`;
    return [warning('window-too-short', message, { cluster: step.cluster })];
  });
}

export function uncountedSpares(moves: Move[]): Finding[] {
  const uncounted = moves.filter((move) => move.claims > 0 && !move.pool);
  const [onTinkerbell, elsewhere] = [true, false].map((hasSelector) =>
    unique(uncounted.filter((move) => (move.group.selector !== undefined) === hasSelector).map(moveLabel)),
  );
  const findings: Finding[] = [];
  if (onTinkerbell?.length) {
    const message = `Spares were not counted for ${listOf(onTinkerbell, 4)}, and no host is named: refit saw no Hardware. Give it the hardware CSV or let it read the cluster.`;
    findings.push(warning('spares-not-counted', message));
  }
  if (elsewhere?.length) {
    const message = `Spares were not counted for ${listOf(elsewhere, 4)}: there is no Tinkerbell hardware selector, so steps name Machines. Make sure that the infrastructure has room for the new ones.`;
    findings.push(note('spares-not-counted', message));
  }
  return findings;
}
