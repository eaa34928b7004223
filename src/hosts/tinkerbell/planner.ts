import type { InventoryPlanner } from '../inventory.js';
import { compareDocuments, documentsIn } from './documents.js';
import { fence, removalsOf } from './retire.js';
import { compareRow } from './rows.js';
import { checkWorkflows } from './workflows/index.js';

export const tinkerbellPlanner: InventoryPlanner = {
  compareRow,
  compareDocuments,
  documentsIn,
  fence,
  removalsOf,
  check: checkWorkflows,
};
