// The command is a script, and not a module, because Node 20 takes precompiled code only for scripts.
const { existsSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { pathToFileURL } = require('node:url');
const { Script } = require('node:vm');

function loadScript(name) {
  const file = join(__dirname, '../dist/cli', `${name}.js`);
  // The build leaves this for the Node that ran it. Any other Node compiles the script as it starts.
  const bytecode = `${file}.${process.version}-${process.platform}-${process.arch}.bytecode`;
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
  const script = new Script(readFileSync(file, 'utf8'), { filename: `${name}.js`, cachedData });
  const run = () => script.runInThisContext()(require, { url: pathToFileURL(file).href });
  return { script, bytecode, run };
}

module.exports = { loadScript };
