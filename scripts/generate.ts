import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { referenceDocs } from './checks/reference-docs.ts';
import { ROOT } from './local/paths.ts';
import { runTool } from './local/run-tool.ts';

runTool('drizzle-kit', 'generate', ...process.argv.slice(2));
for (const [file, text] of Object.entries(referenceDocs())) writeFileSync(join(ROOT, 'docs', file), text);
