export { checkGate } from '../gate.js';
