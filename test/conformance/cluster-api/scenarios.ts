import { classScenarios } from './classes.js';
import { failureScenarios } from './failures.js';
import { gitOpsScenarios } from './gitops.js';
import { pacingScenarios } from './pacing.js';
import { plainScenarios } from './plain.js';
import { replaceScenarios } from './replace.js';

export const scenarios = [
  ...failureScenarios,
  ...pacingScenarios,
  ...replaceScenarios,
  ...gitOpsScenarios,
  ...classScenarios,
  ...plainScenarios,
];
