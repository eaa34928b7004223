import { playAll } from '../play.js';
import { simulated } from '../simulated.js';
import { foundInClusterApi } from './cluster-api-scenarios.js';

playAll(foundInClusterApi, simulated);
