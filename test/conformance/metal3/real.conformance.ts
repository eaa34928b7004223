import { afterAll, beforeAll } from 'vitest';
import { playAll } from '../play.js';
import { realMetal3, startMetal3 } from './real.js';
import { scenarios } from './scenarios.js';

let management;
beforeAll(async () => {
  management = await startMetal3();
});
afterAll(() => management?.stop());

playAll(
  scenarios,
  realMetal3(() => management),
);
