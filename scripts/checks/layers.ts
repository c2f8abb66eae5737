import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, posix } from 'node:path';

/** Each source file's text, by its path from the root. */
export type Sources = Map<string, string>;

const BELOW_PROGRAMS = ['client', 'mcp', 'agent', 'operations', 'protocol'];
const BELOW_OBJECTS = ['platform', 'agent', 'operations', 'core', 'protocol'];

/** What each folder may import, besides itself and packages. */
export const IMPORTS: Record<string, string[]> = {
  protocol: [],
  core: ['protocol'],
  operations: ['core', 'protocol'],
  agent: ['operations', 'protocol'],
  platform: ['operations', 'core', 'protocol', 'migrations'],
  'durable-objects': BELOW_OBJECTS,
  mcp: ['operations', 'protocol'],
  workers: ['durable-objects', 'mcp', ...BELOW_OBJECTS],
  client: ['operations', 'core', 'protocol'],
  harness: BELOW_PROGRAMS,
  web: BELOW_PROGRAMS,
  cli: ['harness', ...BELOW_PROGRAMS],
};

/** An object may call only those after it. Objects that call each other back hit a depth limit once deployed. */
const CALL_ORDER = ['gateway', 'runner', 'agent', 'channel', 'workspace', 'index'];
const OBJECT_CALL = new RegExp(`[oO]bjects(?:\\([^)]*\\))?\\s*\\.(${CALL_ORDER.join('|')}|log)\\(`, 'g');
const BINDING_USE = new RegExp(
  `\\benv\\.(${CALL_ORDER.join('|').toUpperCase()})\\b|\\.getByName\\(|\\bctx\\.exports\\b`,
);
const IMPORT = /\b(import type [^;]*?from|from|import)\s*\(?'(\.[^']+)'/g;

function importsOf(path: string, text: string): { target: string; typeOnly: boolean }[] {
  return [...text.matchAll(IMPORT)].map(([, lead = '', specifier = '']) => ({
    target: posix.join(posix.dirname(path), specifier),
    typeOnly: lead.startsWith('import type'),
  }));
}

const folderOf = (path: string): string => path.split('/')[0] ?? '';
const objectOf = (path: string): string | undefined =>
  CALL_ORDER.find((name) => path.startsWith(`durable-objects/${name}/`));

function importFaults(path: string, text: string): string[] {
  const folder = folderOf(path);
  return importsOf(path, text).flatMap(({ target }) => {
    const isAllowed = [folder, 'node_modules', ...(IMPORTS[folder] ?? [])].includes(folderOf(target));
    const reachesIntoObject = folder === 'durable-objects' && objectOf(target) && objectOf(target) !== objectOf(path);
    return isAllowed && !reachesIntoObject ? [] : `${path} may not import ${target}`;
  });
}

/** The object's own files, and all whose code they can run. */
function codeOf(object: string, sources: Sources): Set<string> {
  const reached = new Set([...sources.keys()].filter((path) => objectOf(path) === object));
  for (const path of reached) {
    for (const { target, typeOnly } of importsOf(path, sources.get(path) ?? '')) if (!typeOnly) reached.add(target);
  }
  return reached;
}

function callFaults(object: string, sources: Sources): string[] {
  return [...codeOf(object, sources)].flatMap((path) =>
    [...(sources.get(path) ?? '').matchAll(OBJECT_CALL)]
      .map(([, callee = '']) => (callee === 'log' ? 'channel' : callee))
      .filter((callee) => CALL_ORDER.indexOf(callee) <= CALL_ORDER.indexOf(object))
      .map((callee) => `the ${object} object may not call the ${callee} object, as it does in ${path}`),
  );
}

export function layerFaults(sources: Sources): string[] {
  const bypasses = [...sources].filter(([path, text]) => path !== 'platform/objects.ts' && BINDING_USE.test(text));
  return [
    ...[...sources].flatMap(([path, text]) => importFaults(path, text)),
    ...CALL_ORDER.flatMap((object) => callFaults(object, sources)),
    ...bypasses.map(([path]) => `${path} must reach objects through platform/objects.ts`),
  ];
}

export function readSources(root: string): Sources {
  const paths = Object.keys(IMPORTS)
    .filter((folder) => existsSync(join(root, folder)))
    .flatMap((folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => `${folder}/${path}`))
    .filter((path) => /\.tsx?$/.test(path));
  return new Map(paths.map((path) => [path, readFileSync(join(root, path), 'utf8')]));
}
