import { defineConfig } from 'vite';
import { CATALOGUE } from './operations/catalogue.ts';

const routes = Object.fromEntries(CATALOGUE.map(({ name, route, list, wrapped }) => [name, { route, list, wrapped }]));

export default defineConfig({
  root: `${import.meta.dirname}/web`,
  logLevel: 'warn',
  oxc: { jsx: { runtime: 'automatic', importSource: 'preact' } },
  // The whole catalogue would bring the relay's parsers along.
  define: { ROUTES: routes },
  build: {
    outDir: '../dist/web',
    emptyOutDir: true,
    // A test holds the first screen to its size once compressed.
    chunkSizeWarningLimit: 700,
    // The Content-Security-Policy takes no font from a data URL.
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    rolldownOptions: {
      input: { index: 'index.html', worker: 'service-worker.ts' },
      // A service worker's address must stay the same, and lie above all the pages.
      output: { entryFileNames: ({ name }) => (name === 'worker' ? 'service-worker.js' : 'assets/[name]-[hash].js') },
    },
  },
});
