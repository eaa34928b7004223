import { clusterKey } from '../model/cluster.js';
import { clusterOf, isClusterStep, type Step } from '../plan/step.js';
import { groupBy } from '../support/collections.js';
import { oneLine, wrap } from './terminal.js';
import { canWipe, isPossible } from './view/steps.js';
import type { PlanData } from './view/view.js';

const LABEL_WIDTH = 36;

/** Every step, unfolded. An arrow leads from a step to one that needs it. */
export function renderDot(plan: PlanData): string {
  const critical = new Set(plan.forecast.criticalPath);
  const node = (step: Step) => nodeOf(step, critical.has(step.id));
  const byCluster = groupBy(plan.steps, (step) =>
    isClusterStep(step) ? clusterKey(clusterOf(step)) : undefined,
  );
  const nodes = [...byCluster].flatMap(([cluster, steps], index) =>
    cluster === undefined
      ? steps.map(node)
      : [
          `subgraph cluster_${index} {`,
          `  label="${escaped(cluster)}"; color=gray70;`,
          ...steps.map((step) => `  ${node(step)}`),
          '}',
        ],
  );
  const edges = plan.steps.flatMap(({ id, needs }) =>
    needs.map((need) => `"${escaped(need)}" -> "${escaped(id)}";`),
  );
  const body = [
    'graph [fontname="Helvetica"];',
    'node [fontname="Helvetica", shape=box, style="rounded,filled", fillcolor=white];',
    ...nodes,
    ...edges,
  ];
  return `digraph plan {\n${body.map((line) => `  ${line}\n`).join('')}}\n`;
}

function nodeOf(step: Step, isCritical: boolean): string {
  const attributes = [
    `label="${wrap(oneLine(step.summary), LABEL_WIDTH).map(escaped).join('\\n')}"`,
    ...(canWipe(step) || step.irreversible ? ['fillcolor=mistyrose'] : []),
    ...(isPossible(step) ? ['style="rounded,filled,dashed"'] : []),
    ...(isCritical ? ['penwidth=2'] : []),
  ];
  return `"${escaped(step.id)}" [${attributes.join(', ')}];`;
}

/** Graphviz reads entities in a label, too. */
function escaped(text: string): string {
  return oneLine(text).replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;');
}
