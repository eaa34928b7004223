import type { RenderOptions } from '../engine/render.js';
import type { FleetPlan } from './fleet-plan.js';

export type FleetFormat = 'text' | 'json' | 'markdown' | 'html';

/** The summary that `refit fleet plan` prints. */
export async function renderFleetPlan(
  fleet: FleetPlan,
  format: FleetFormat = 'text',
  { color = false, width = 100, maxLength }: RenderOptions = {},
): Promise<string> {
  const view = (await import('../render/sites/view.js')).fleetViewOf(fleet);
  const { fleetHtml, fleetJson, fleetMarkdown, fleetText } = await import('../render/sites/summary.js');
  if (format === 'text') return fleetText(view, { color, width });
  if (format === 'markdown') return fleetMarkdown(view, maxLength);
  return format === 'html' ? fleetHtml(view) : fleetJson(fleet, view);
}
