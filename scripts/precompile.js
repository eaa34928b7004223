// Plans an example, and keeps what V8 compiled on the way. Compiling is a tenth of a large plan's time.
import { writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { loadScript } from '../bin/script.js';

const sides = ['-f', 'examples/upgrade/desired', '--current', 'examples/upgrade/current'];
process.argv.push('plan', '--no-variables', ...sides);

const { script, bytecode, run } = loadScript('commands');
await run();
// Bytecode is accepted only under the flags that it was saved with, and plan has turned this one off.
setFlagsFromString('--turbo-inlining');
writeFileSync(bytecode, script.createCachedData());
