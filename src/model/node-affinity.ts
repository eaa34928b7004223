import type { Volume } from '../api/kubernetes.js';
import { type Labels, matchesLabels, OPERATORS, type Requirement } from '../kube/label-selector.js';
import type { KubeObject } from '../kube/objects.js';
import { groupBy, unique } from '../support/collections.js';

interface NodeRequirement {
  key: string;
  operator: string;
  values: string[];
}

/** A node must meet every requirement of any one term. */
type NodeAffinity = NodeRequirement[][];

interface Match {
  names: string[];
  /** Each node is picked by label values that no other matching node has, such as its host name. */
  isPerNode: boolean;
}

/** The one field that `matchFields` can test. It is matched here as one more label. */
const NAME_FIELD = 'metadata.name';

/** The nodes from which a PersistentVolume can be used. With no terms, any node can. */
export function affinityOf({ terms }: Volume): NodeAffinity {
  return terms.map(({ labels, fields }) =>
    [...labels, ...fields].map(({ key = '', operator = '', values }) => ({ key, operator, values })),
  );
}

function isLabelRequirement(requirement: NodeRequirement): requirement is Required<Requirement> {
  return OPERATORS.some((operator) => operator === requirement.operator);
}

function meets(labels: Labels, requirement: NodeRequirement): boolean {
  return isLabelRequirement(requirement) && matchesLabels({ matchExpressions: [requirement] }, labels);
}

const isIn = ({ operator }: NodeRequirement) => operator === 'In';

/** Nodes by label, so that the cost of a volume follows the nodes that it names and not the cluster's size. */
export class NodeIndex {
  readonly #all: Labels[];
  readonly #byLabel: Map<string, { labels: Labels }[]>;
  readonly #known = new Map<string, Match>();

  constructor(nodes: readonly KubeObject[]) {
    this.#all = nodes.map(({ metadata }) => ({ ...metadata.labels, [NAME_FIELD]: metadata.name }));
    this.#byLabel = groupBy(
      this.#all.flatMap((labels) => Object.entries(labels).map((pair) => ({ pair, labels }))),
      ({ pair }) => pair.join('='),
    );
  }

  matching(affinity: NodeAffinity): Match {
    const key = JSON.stringify(affinity);
    const match = this.#known.get(key) ?? this.#match(affinity);
    this.#known.set(key, match);
    return match;
  }

  #match(affinity: NodeAffinity): Match {
    const picks = affinity.flat().filter(isIn);
    const nodes = unique(
      affinity.flatMap((term) =>
        this.#candidates(term).filter((labels) => term.every((each) => meets(labels, each))),
      ),
    );
    // A dead host's Node may have been deleted. Node-local drivers use its name as their label's value.
    if (nodes.length === 0) return { names: picks.flatMap(({ values }) => values), isPerNode: true };
    const kinds = new Set(nodes.map((labels) => JSON.stringify(picks.map(({ key }) => labels[key]))));
    return { names: nodes.map((labels) => labels[NAME_FIELD] ?? ''), isPerNode: kinds.size === nodes.length };
  }

  #candidates(term: NodeRequirement[]): Labels[] {
    const pick = term.find(isIn);
    if (!pick) return this.#all;
    const found = pick.values.flatMap((value) => this.#byLabel.get(`${pick.key}=${value}`) ?? []);
    return found.map(({ labels }) => labels);
  }
}
