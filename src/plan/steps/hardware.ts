import { z } from 'zod';
import { stepSchema } from './base.js';

const hosts = { hosts: z.array(z.string()) };

export const hardwareSteps = [
  stepSchema('hardware.add', hosts),
  stepSchema('hardware.update', hosts),
  stepSchema('hardware.remove', hosts),
] as const;
