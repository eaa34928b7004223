import { type ClusterId, clusterKey } from '../model/cluster.js';
import { nameInPlan, type Outgoing } from '../model/machine.js';
import type { DrainingStep } from '../plan/step-traits.js';
import { formatDuration, MINUTE, SECOND } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';
import { childrenOf } from './children.js';
import type { Wait } from './handler.js';
import { type AfterHost, type AfterHostRequest, GATE_GRACE, type Gate } from './options.js';
import type { StoredDebt } from './rollout/debts.js';
import type { PacedRun } from './run.js';

const DEFAULT_GATE_TIMEOUT = 30 * MINUTE;
const RETRY_AFTER = 10 * SECOND;
const PASS_LASTS = MINUTE;

type Answer = Awaited<ReturnType<Gate>>;

/** The gate, or the after-host command, for one host. It runs in the background, so each turn polls for its answer. */
class GateCheck {
  readonly #title: string;
  readonly #gate: AfterHost;
  readonly #request: AfterHostRequest;
  readonly #run: PacedRun;
  /** How long the gate, and nothing else, has kept the host waiting. */
  #waited = 0;
  #lastPoll: { turn: number; at: number } | undefined;
  #asking: AbortController | undefined;
  #answer: (Answer & { at: number }) | undefined;

  constructor(title: string, gate: AfterHost, request: AfterHostRequest, run: PacedRun) {
    this.#title = title;
    this.#gate = gate;
    this.#request = request;
    this.#run = run;
  }

  /** Undefined once the gate has passed. A pass can be used once. */
  poll(): Wait | undefined {
    const { host } = this.#request;
    const { gateTimeout = DEFAULT_GATE_TIMEOUT } = this.#run.options;
    const now = this.#run.clock.now();
    this.#catchUp(now);
    const answer = this.#answer;
    if (answer?.passed) {
      this.#waited = 0;
      this.#forget();
      return undefined;
    }

    const said = answer?.detail ? `: ${answer.detail}` : '';
    if (answer?.isBroken) throw new RefitError('step-failed', `The ${this.#title} cannot be run${said}`);
    if (this.#waited > gateTimeout) {
      this.#forget();
      throw new RefitError(
        'step-failed',
        `The ${this.#title} did not pass for ${host} within ${formatDuration(gateTimeout)}${said}`,
      );
    }
    if (!this.#asking && (!answer || now - answer.at >= RETRY_AFTER)) this.#ask();
    return answer
      ? { for: 'gate', message: `the ${this.#title} refuses ${host}${said}` }
      : { for: 'gate', message: `asking the ${this.#title} about ${host}`, undecided: true };
  }

  /** Discards an answer that is old, or from before the host last waited for something else. */
  #catchUp(now: number): void {
    const { turn } = this.#run;
    if (this.#lastPoll && turn - this.#lastPoll.turn <= 1) this.#waited += now - this.#lastPoll.at;
    else this.#forget();
    if (this.#answer?.passed && now - this.#answer.at > PASS_LASTS) this.#forget();
    this.#lastPoll = { turn, at: now };
  }

  #forget(): void {
    this.#asking?.abort();
    this.#asking = undefined;
    this.#answer = undefined;
  }

  async #ask(): Promise<void> {
    const asking = new AbortController();
    this.#asking = asking;
    let answer: Answer;
    try {
      answer = await childrenOf(this.#run).start(GATE_GRACE, async (ending) =>
        this.#gate(this.#request, AbortSignal.any([asking.signal, ending])),
      );
    } catch (error) {
      answer = { passed: false, detail: messageOf(error) };
    }
    if (asking.signal.aborted) return;
    this.#answer = { ...answer, at: this.#run.clock.now() };
    this.#asking = undefined;
  }
}

export function checkGate(machine: Outgoing, step: DrainingStep, run: PacedRun): Wait | undefined {
  const { gate } = run.options;
  if (!gate) return undefined;
  const { cluster, role, group = role } = step;
  const request = { cluster, group, host: nameInPlan(machine), node: machine.node };
  return run
    .once(`gate of ${step.id} for ${machine.name}`, () => new GateCheck('gate', gate, request, run))
    .poll();
}

export function checkAfterHost(
  cluster: ClusterId,
  debt: StoredDebt,
  replacement: Outgoing | undefined,
  run: PacedRun,
): Wait | undefined {
  const { afterHost } = run.options;
  if (!afterHost) return undefined;
  const { group = 'control-plane', host, node, machine } = debt;
  const request = {
    cluster: cluster.name,
    group,
    host,
    node,
    newHost: replacement && nameInPlan(replacement),
    newNode: replacement?.node,
  };
  const key = `after ${machine} of ${clusterKey(cluster)}, replaced by ${replacement?.name}`;
  return run.once(key, () => new GateCheck('after-host command', afterHost, request, run)).poll();
}
