import { stepSchema } from './base.js';

export const stackSteps = [
  stepSchema('chart.upgrade', {}),
  stepSchema('chart.uninstall', {}),
  stepSchema('crd.adopt', {}),
  stepSchema('crd.migrate', {}),
  stepSchema('crd.delete', {}),
] as const;
