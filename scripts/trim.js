// Keeps out of the bundle what its packages import and refit never uses. Each would be loaded at every start.
import { readFileSync } from 'node:fs';

const NOTHING = 'module.exports = {}';
/** The help is ASCII, and Unicode's tables of widths take longer to load than all of yargs. */
const ASCII_WIDTH = 'export default (text) => text.length';

const TRIMS = [
  { by: 'ink', path: 'react-devtools-core', instead: NOTHING },
  // Of the Kubernetes client, only the credentials are used.
  { by: '@kubernetes/client-node', path: 'node-fetch', instead: NOTHING },
  { by: '@kubernetes/client-node', path: './gen/index.js', instead: NOTHING },
  { by: '@kubernetes/client-node', path: 'js-yaml', instead: NOTHING },
  { by: 'zod', path: '../locales/index.js', instead: 'export {}' },
  { by: 'yargs', path: 'string-width', instead: ASCII_WIDTH },
  { by: 'cliui', path: 'string-width', instead: ASCII_WIDTH },
  // The help gets a copy of its own, since the live view's must go on measuring Unicode.
  { by: 'cliui', path: 'wrap-ansi', instead: readFileSync('node_modules/wrap-ansi/index.js', 'utf8') },
];

export const trimDependencies = {
  name: 'trim-dependencies',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ path, importer }) => {
      const trim = TRIMS.find((each) => each.path === path && importer.includes(`node_modules/${each.by}/`));
      return trim && { path: `node_modules/${trim.by}/${path}`, namespace: 'trimmed', pluginData: trim };
    });
    bundler.onLoad({ filter: /./, namespace: 'trimmed' }, ({ pluginData }) => ({
      contents: pluginData.instead,
      resolveDir: 'node_modules/wrap-ansi',
    }));
  },
};
