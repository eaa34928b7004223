// Plugins that make the bundles which bin/script.js loads.
import { isBuiltin } from 'node:module';

/** Makes a module the body of an async function. CommonJS would not do, since ink awaits at the top level. */
export const asScript = {
  name: 'as-script',
  setup(bundler) {
    const options = bundler.initialOptions;
    options.banner = { js: "(async function (require, __meta) { 'use strict';" };
    options.footer = { js: '})' };
    options.define = { ...options.define, 'import.meta': '__meta' };

    bundler.onResolve({ filter: /^[\w:/]+$/ }, ({ path, kind }) =>
      isBuiltin(path) && kind !== 'require-call' ? { path, namespace: 'builtin' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}')`,
    }));
  },
};

export const withoutLazyImports = {
  name: 'without-lazy-imports',
  setup(bundler) {
    bundler.onResolve({ filter: /./ }, ({ kind }) =>
      kind === 'dynamic-import' ? { external: true } : undefined,
    );
  },
};
