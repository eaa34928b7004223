import { defineConfig } from 'vitest/config';
import usual from '../../../vitest.config.js';

export default defineConfig({
  test: {
    ...usual.test,
    include: ['test/conformance/**/*.conformance.ts'],
    reporters: ['verbose'],
    // Each file starts its own controllers, and its scenarios share them.
    fileParallelism: false,
    maxConcurrency: Number(process.env.REFIT_SIDE_BY_SIDE ?? 8),
    testTimeout: 3_600_000,
  },
});
