#!/usr/bin/env node
const { loadScript } = require('./script.js');

// Flags alone, as in --help, reach no command, and the script without the commands loads much sooner.
const mayNameCommand = process.argv.slice(2).some((word) => !word.startsWith('-'));
const running = loadScript(mayNameCommand ? 'commands' : 'usage').run();

// Node would exit with 0 from a run that waits for something that can never happen.
function reportUnfinished() {
  process.stderr.write('refit: this is a fault in refit: it stopped before it had finished.\n');
  process.exitCode = 1;
}
process.once('beforeExit', reportUnfinished);
running.then(() => process.off('beforeExit', reportUnfinished));
