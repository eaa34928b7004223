import type { InventoryPlanner } from './inventory.js';
import { metal3Planner } from './metal3/planner.js';
import type { InventoryName } from './registry.js';
import { tinkerbellPlanner } from './tinkerbell/planner.js';

export const INVENTORY_PLANNERS: Record<InventoryName, InventoryPlanner> = {
  tinkerbell: tinkerbellPlanner,
  metal3: metal3Planner,
};
