import { devNull } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    globalSetup: ['test/support/global-setup.ts'],
    // No test may find the developer's own cluster, or the one that CI runs in.
    env: { KUBECONFIG: devNull, KUBERNETES_SERVICE_HOST: '' },
    // Deadlines catch hangs, not slowness: speed is the benchmark's business.
    testTimeout: 240_000,
    hookTimeout: 240_000,
    maxWorkers: 2,
  },
});
