import dagre from '@dagrejs/dagre';
import type { Step } from '../../plan/step.js';
import { wrap } from '../terminal.js';
import { isPossible, wipedBy } from '../view/steps.js';
import { type Content, html } from './markup.js';

const NODE_WIDTH = 190;
const LINE_HEIGHT = 15;
const LINE_LENGTH = 26;

interface Point {
  x: number;
  y: number;
}

/** The steps and the needs among them, from top to bottom. */
export function graph(steps: Step[], title: (step: Step) => string, critical: ReadonlySet<string>): Content {
  const layout = new dagre.graphlib.Graph().setGraph({ nodesep: 14, ranksep: 30, marginx: 4, marginy: 4 });
  // By index, since dagre keeps its nodes in a plain object and ids hold the user's names.
  const keys = new Map(steps.map(({ id }, index) => [id, `n${index}`]));
  const boxes = steps.map((step, index) => {
    const lines = wrap(title(step), LINE_LENGTH).map(clipped);
    const box = { step, lines, width: NODE_WIDTH, height: lines.length * LINE_HEIGHT + 14, x: 0, y: 0 };
    layout.setNode(`n${index}`, box);
    return box;
  });
  const edges = steps.flatMap(({ needs }, index) =>
    needs
      .flatMap((need) => keys.get(need) ?? [])
      .map((from) => {
        const edge: { points: Point[] } = { points: [] };
        layout.setEdge(from, `n${index}`, edge);
        return edge;
      }),
  );
  dagre.layout(layout);

  const nodes = boxes.map(({ step, lines, x, y, width, height }) => {
    const tone = wipedBy(step).length > 0 ? 'danger' : step.irreversible ? 'caution' : 'plain';
    const top = y - height / 2;
    return html`<g><title>${step.id}</title>
<rect class="node ${tone} ${critical.has(step.id) && 'critical'} ${isPossible(step) && 'possible'}" x="${x - width / 2}" y="${top}" width="${width}" height="${height}" rx="6"/>
${lines.map((line, row) => html`<text x="${x}" y="${top + 18 + row * LINE_HEIGHT}" text-anchor="middle">${line}</text>`)}</g>\n`;
  });
  const { width = 0, height = 0 } = layout.graph();
  return html`<figure><svg role="img" aria-label="Step graph" width="${width}" viewBox="0 0 ${width} ${height}">
${edges.map(({ points }) => arrow(points))}${nodes}</svg></figure>\n`;
}

function clipped(line: string): string {
  return line.length > LINE_LENGTH + 2 ? `${line.slice(0, LINE_LENGTH)}…` : line;
}

function arrow(points: Point[]): Content {
  const [from, to] = points.slice(-2);
  if (!from || !to) return undefined;
  const place = ({ x, y }: Point) => `${Math.round(x)},${Math.round(y)}`;
  const angle = Math.round((Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI);
  return html`<polyline class="edge" points="${points.map(place).join(' ')}"/>
<path class="arrow" d="M0,0 l-7,-3 v6 z" transform="translate(${place(to)}) rotate(${angle})"/>\n`;
}
