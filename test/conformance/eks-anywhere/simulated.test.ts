import { playAll } from '../play.js';
import { scenarios } from './scenarios.js';
import { simulatedEksAnywhere } from './simulated.js';

playAll(scenarios, simulatedEksAnywhere);
