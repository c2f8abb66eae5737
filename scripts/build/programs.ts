import { globSync, rmSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { build, type ChunkingContext, type OutputOptions, type Plugin } from 'rolldown';
import { DIST, ROOT } from '../local/paths.ts';
import { outlinesPlugin } from './outlines.ts';

const COMMAND_LINE = join(ROOT, 'cli/program.ts');
const BUILTIN = '\0builtin:';

/** Importing one of Node's modules evaluates all its lazy exports, which for `node:http` doubles a process's start. */
const lazyBuiltinsPlugin: Plugin = {
  name: 'lazy-builtins',
  // The bundler's own helpers need `node:module` before any wrapper exists.
  resolveId: (id) => (isBuiltin(id) && id !== 'node:module' ? BUILTIN + id.replace(/^node:/, '') : null),
  load: (id) =>
    id.startsWith(BUILTIN) ? `module.exports = process.getBuiltinModule('node:${id.slice(BUILTIN.length)}');` : null,
};

/** nostr-tools pins older copies, which would be loaded beside ours. */
const oneNoblePlugin: Plugin = {
  name: 'one-noble',
  resolveId(id, importer) {
    return /^@(noble|scure)\//.test(id) && importer?.includes('/nostr-tools/') ? this.resolve(id, COMMAND_LINE) : null;
  },
};

/** Each file costs a command about a millisecond, so all that it always needs goes into one. */
function chunkOf(id: string, context: ChunkingContext): string | null {
  const reaching = new Set([id]);
  for (const each of reaching)
    for (const importer of context.getModuleInfo(each)?.importers ?? []) reaching.add(importer);
  return reaching.has(COMMAND_LINE) ? 'command-line' : null;
}

async function bundle(
  input: Record<string, string>,
  plugins: Plugin[] = [],
  output: OutputOptions = {},
): Promise<void> {
  await build({
    cwd: ROOT,
    input,
    plugins,
    platform: 'node',
    // They hold native code.
    external: ['sharp', 'miniflare'],
    // Our modules only define things, so one whose exports are unused can go, schemas and all.
    treeshake: { moduleSideEffects: [{ test: /^(?!.*node_modules).*\.ts$/, sideEffects: false }] },
    output: { dir: DIST, format: 'esm', ...output },
  });
}

/** `sprout` is bundled alone, so that its chunks hold nothing that only the others use. */
export async function buildPrograms(): Promise<void> {
  for (const old of globSync('*.js', { cwd: DIST })) rmSync(join(DIST, old));
  await Promise.all([
    bundle({ sprout: 'cli/sprout.ts' }, [outlinesPlugin, lazyBuiltinsPlugin, oneNoblePlugin], {
      // Less to read at each start. Names stay, for stack traces.
      minify: { mangle: false, compress: true, codegen: { removeWhitespace: true, asciiOnly: true } },
      codeSplitting: { groups: [{ name: chunkOf, debugName: 'command-line' }] },
    }),
    bundle({
      'sprout-acp': 'cli/sprout-acp.ts',
      'sprout-agent': 'cli/sprout-agent.ts',
      'sprout-reaper': 'cli/sprout-reaper.ts',
      client: 'client/index.ts',
      'scripted-agent': 'examples/scripted-agent.ts',
    }),
  ]);
}
