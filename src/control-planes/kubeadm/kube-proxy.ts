export { proxyImageAfter } from './effects.js';
