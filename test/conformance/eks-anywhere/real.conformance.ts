import { afterAll, beforeAll } from 'vitest';
import { playAll } from '../play.js';
import { realEksAnywhere } from './real/backend.js';
import { startEksAnywhere } from './real/managers.js';
import { scenarios } from './scenarios.js';

let management;
beforeAll(async () => {
  management = await startEksAnywhere();
});
afterAll(() => management?.stop());

playAll(
  scenarios,
  realEksAnywhere(() => management),
);
