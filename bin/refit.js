#!/usr/bin/env node
// Node says nothing when a run waits for something that can never happen.
function reportUnfinished() {
  process.stderr.write('refit: this is a fault in refit: it stopped before it had finished.\n');
  process.exitCode = 1;
}

process.once('beforeExit', reportUnfinished);
await import('../dist/cli.js');
process.off('beforeExit', reportUnfinished);
