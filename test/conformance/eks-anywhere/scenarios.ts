import { edits } from './edits.js';
import { pacing } from './pacing.js';
import { refusals } from './refusals.js';

export const scenarios = [...edits, ...refusals, ...pacing];
