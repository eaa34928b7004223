export { missingKubeletConfig } from './effects.js';
