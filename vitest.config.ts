import { devNull } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    globalSetup: ['test/support/global-setup.ts'],
    // No test may find the developer's own cluster, or the one that CI runs in.
    env: { KUBECONFIG: devNull, KUBERNETES_SERVICE_HOST: '' },
    // Deadlines catch hangs, not slowness: speed is the benchmark's business.
    testTimeout: 600_000,
    hookTimeout: 600_000,
    // The end-to-end tests mostly wait, and the others share what one worker has already imported and compiled.
    maxWorkers: 4,
    isolate: false,
    unstubEnvs: true,
  },
});
