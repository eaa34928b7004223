import { edits } from './edits.js';

export const scenarios = [...edits];
