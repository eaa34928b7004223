import { messageOf } from '../../src/support/errors.js';
import { installTools, toolsPath } from './tools.js';

export default function setup() {
  process.env.PATH = toolsPath;
  try {
    installTools();
    return undefined;
  } catch (error) {
    if (process.env.CI === 'true') throw error;
    const rule = '!'.repeat(80);
    const warn = () =>
      console.error(
        `\n${rule}\nSKIPPING every test that needs a real API server.\n${messageOf(error)}\n${rule}\n`,
      );
    warn();
    // Once more after the results, where it will be seen.
    return warn;
  }
}
