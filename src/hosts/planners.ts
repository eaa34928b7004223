import type { InventoryPlanner } from './inventory.js';
import type { InventoryName } from './registry.js';
import { tinkerbellPlanner } from './tinkerbell/planner.js';

export const INVENTORY_PLANNERS: Record<InventoryName, InventoryPlanner> = { tinkerbell: tinkerbellPlanner };
