'use strict';

const js = require('@eslint/js');

const nodeGlobals = Object.fromEntries(Object.getOwnPropertyNames(globalThis).map((name) => [name, 'readonly']));

module.exports = [
  js.configs.recommended,
  {
    languageOptions: { globals: nodeGlobals },
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', 120],
      'no-var': 'error',
      'prefer-const': 'error',
      strict: 'error',
    },
  },
  { files: ['**/*.js'], languageOptions: { sourceType: 'commonjs', globals: { __dirname: 'readonly' } } },
];
