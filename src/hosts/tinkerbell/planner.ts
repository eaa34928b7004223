import type { InventoryPlanner } from '../inventory.js';
import { documentRules } from './document-rules.js';
import { rowOf } from './export.js';
import { belongingsOf, fence, identityOf } from './retire.js';
import { compareRow } from './rows.js';
import { workflowArtifacts } from './workflows/artifacts.js';
import { checkWorkflows } from './workflows/index.js';

export const tinkerbellPlanner: InventoryPlanner = {
  compareRow,
  documentRules,
  fence,
  belongingsOf,
  identityOf,
  rowOf,
  artifactsOf: workflowArtifacts,
  check: checkWorkflows,
};
