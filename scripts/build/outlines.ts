import { globSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Plugin } from 'rolldown';
import type { Outline } from '../../cli/outline.ts';
import { CATALOGUE, OPERATION_GROUPS, type OperationName } from '../../operations/catalogue.ts';
import { inputSchemaOf } from '../../operations/json-schema.ts';
import { commandOf, isOfferedAs, type Operation } from '../../operations/operation.ts';
import { ROOT } from '../local/paths.ts';

const ID = 'virtual:outlines';

function outlineOf(operation: Operation, heading: string): Outline {
  const { name, description, route, list, wrapped, signs, positional, columns } = operation;
  const fields = Object.entries(inputSchemaOf(operation).properties).map(([field, schema]) => [
    field,
    { type: schema.type, description: schema.description, enum: schema.enum, default: schema.default },
  ]);
  return {
    name: name as OperationName,
    heading,
    words: isOfferedAs(operation, 'command') ? commandOf(operation) : [],
    fields: Object.fromEntries(fields),
    ...{ description, route, list, wrapped, signs, positional, columns },
  };
}

/** For each operation, the source of a function that loads only the module which defines it. */
async function loaders(): Promise<string[]> {
  const found: string[] = [];
  for (const file of globSync('operations/**/*.ts', { cwd: ROOT }).sort()) {
    const path = join(ROOT, file);
    for (const [exported, value] of Object.entries<Operation>(await import(pathToFileURL(path).href))) {
      if (CATALOGUE.includes(value))
        found.push(`${value.name}: async () => (await import(${JSON.stringify(path)})).${exported}`);
    }
  }
  return found;
}

/** Makes the module that `cli/outlines.d.ts` declares. */
export const outlinesPlugin: Plugin = {
  name: 'outlines',
  resolveId: { filter: { id: new RegExp(`^${ID}$`) }, handler: () => `\0${ID}` },
  load: {
    filter: { id: new RegExp(`^\0${ID}$`) },
    async handler() {
      const outlines = OPERATION_GROUPS.flatMap(([heading, operations]) =>
        operations.map((operation) => [operation.name, outlineOf(operation, heading)]),
      );
      return [
        `export const OUTLINES = JSON.parse(${JSON.stringify(JSON.stringify(Object.fromEntries(outlines)))});`,
        `export const LOADERS = { ${(await loaders()).join(', ')} };`,
      ].join('\n');
    },
  },
};
