import { layerFaults, readSources } from './checks/layers.ts';
import { buildIfStale } from './local/build.ts';
import { needChromium } from './local/chromium.ts';
import { ROOT } from './local/paths.ts';
import { runTool } from './local/run-tool.ts';

function checkLayers(): void {
  console.log('> directions of imports and calls');
  const faults = layerFaults(readSources(ROOT));
  if (faults.length === 0) return;
  console.error(faults.join('\n'));
  process.exit(1);
}

// With arguments, only the tests that they select are run.
const selection = process.argv.slice(2);
if (selection.length === 0) {
  runTool('biome', 'ci', '--error-on-warnings');
  runTool('tsc', '--project', 'tsconfig.worker.json');
  runTool('tsc', '--project', 'tsconfig.node.json');
  runTool('tsc', '--project', 'tsconfig.web.json');
  checkLayers();
}
if (selection.length === 0) needChromium();
await buildIfStale();
runTool('vitest', 'run', ...selection);
