export { endpointsIn } from './effects.js';
