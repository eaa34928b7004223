import { playAll } from '../play.js';
import { simulated } from '../simulated.js';
import { scenarios } from './scenarios.js';

playAll(scenarios, simulated);
