// Lets `npm test`, `npm run demo` and the like work in a fresh clone, and never on a stale build.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const command = existsSync('node_modules/.package-lock.json')
  ? 'npm run --silent build'
  : 'npm ci --include=dev';
execSync(command, { stdio: ['ignore', process.stderr, process.stderr] });
