import * as z from 'zod';
import { stepSchema } from './base.js';

const hosts = { hosts: z.array(z.string()) };
/** Those of its hosts that a machine already waits for. */
const mayWipe = z.array(z.string()).optional();

export const hardwareSteps = [
  stepSchema('hardware.add', { ...hosts, mayWipe }),
  stepSchema('hardware.update', { ...hosts, mayWipe }),
  stepSchema('hardware.remove', hosts),
] as const;
