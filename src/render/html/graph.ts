import dagre from '@dagrejs/dagre';
import type { Step } from '../../plan/step.js';
import { groupBy } from '../../support/collections.js';
import { wrap } from '../terminal.js';
import { canWipe, isPossible } from '../view/steps.js';
import type { Tone } from '../view/summary.js';
import { type Content, html } from './markup.js';

const NODE_WIDTH = 190;
const LINE_HEIGHT = 15;
const LINE_LENGTH = 26;

interface Point {
  x: number;
  y: number;
}

interface Box extends Point {
  key: string;
  width: number;
  height: number;
}

/** Draws the steps and their dependencies as an SVG, from top to bottom. */
export function graph(steps: Step[], title: (step: Step) => string, critical: ReadonlySet<string>): Content {
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: 14, ranksep: 34, marginx: 4, marginy: 4 });
  // Keys are generated, because dagre keeps its nodes in a plain object and step ids contain the user's names.
  const place = (width: number, height: number): Box => {
    const box = { key: `n${layout.nodeCount()}`, width, height, x: 0, y: 0 };
    layout.setNode(box.key, box);
    return box;
  };
  const link = (from: Box, to: Box) => {
    const route: { points: Point[] } = { points: [] };
    layout.setEdge(from.key, to.key, route);
    return { from, to, route };
  };
  const placed = steps.map((step) => {
    const lines = wrap(title(step), LINE_LENGTH).map(clipped);
    return { step, lines, box: place(NODE_WIDTH, lines.length * LINE_HEIGHT + 14) };
  });
  const boxOf = new Map(placed.map(({ step, box }) => [step.id, box]));
  const links = [...groupBy(placed, ({ step }) => JSON.stringify(step.needs)).values()].flatMap((alike) => {
    const sources = alike[0]?.step.needs.flatMap((need) => boxOf.get(need) ?? []) ?? [];
    const targets = alike.map(({ box }) => box);
    if (sources.length < 2 || targets.length < 2)
      return sources.flatMap((from) => targets.map((to) => link(from, to)));
    // Where several steps all wait for several others, the arrows meet in one point instead of crossing.
    const junction = place(0, 0);
    return [...sources.map((from) => link(from, junction)), ...targets.map((to) => link(junction, to))];
  });
  dagre.layout(layout);

  const nodes = placed.map(({ step, lines, box: { x, y, width, height } }) => {
    const top = y - height / 2;
    return html`<g><title>${step.id}</title>
<rect class="node ${toneOf(step)} ${critical.has(step.id) && 'critical'} ${isPossible(step) && 'possible'}" x="${x - width / 2}" y="${top}" width="${width}" height="${height}" rx="6"/>
${lines.map((line, row) => html`<text x="${x}" y="${top + 18 + row * LINE_HEIGHT}" text-anchor="middle">${line}</text>`)}</g>\n`;
  });
  const { width = 0, height = 0 } = layout.graph();
  return html`<figure><svg role="img" aria-label="Step graph" width="${width}" viewBox="0 0 ${width} ${height}">
${links.map(({ from, to, route }) => arrow(from, route.points.slice(1, -1), to))}${nodes}</svg></figure>\n`;
}

function toneOf(step: Step): Tone {
  if (canWipe(step)) return 'danger';
  return step.irreversible ? 'caution' : 'plain';
}

function clipped(line: string): string {
  return line.length > LINE_LENGTH + 2 ? `${line.slice(0, LINE_LENGTH)}…` : line;
}

function arrow(from: Box, between: Point[], to: Box): Content {
  const [start, end] = [
    { x: from.x, y: from.y + from.height / 2 },
    { x: to.x, y: to.y - to.height / 2 },
  ];
  // An arrow to the next row needs no waypoints. A longer one follows dagre's, around the steps between.
  const points = [start, ...(between.length > 1 ? between : []), end];
  const curves = points.slice(1).map((point, index) => {
    const last = points[index] ?? start;
    const middle = (last.y + point.y) / 2;
    return `C${last.x},${middle} ${point.x},${middle} ${point.x},${point.y}`;
  });
  return html`<path class="edge" d="M${start.x},${start.y} ${curves.join(' ')}"/>
${to.height > 0 && html`<path class="arrow" d="M${end.x},${end.y} l-3,-6 h6 z"/>`}\n`;
}
