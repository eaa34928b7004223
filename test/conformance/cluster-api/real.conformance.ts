import { afterAll, beforeAll } from 'vitest';
import { foundInClusterApi } from '../differential/cluster-api-scenarios.js';
import { playAll } from '../play.js';
import { realClusterApi } from '../real/backend.js';
import { clusterApiManagers, startManagers } from '../real/managers.js';
import { scenarios } from './scenarios.js';

let management;
beforeAll(async () => {
  management = await startManagers(
    clusterApiManagers('ClusterTopology=true', 'MachineTaintPropagation=true'),
  );
});
afterAll(() => management?.stop());

playAll(
  [...scenarios, ...foundInClusterApi],
  realClusterApi(() => management),
);
