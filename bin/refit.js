#!/usr/bin/env node
const { loadScript } = require('./script.js');

// Flags alone, as in --help, reach no command, and the script without the commands loads in a tenth of the time.
const mayNameCommand = process.argv.slice(2).some((word) => !word.startsWith('-'));
loadScript(mayNameCommand ? 'commands' : 'usage').run();
