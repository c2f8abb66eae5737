import { isUtf8 } from 'node:buffer';
import { chmodSync, mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createPatch } from 'diff';
import { z } from 'zod';
import { type CallContext, defineTool, type Tool } from '../../agent/tools.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import { holdsCredentials, isInside, locate } from './paths.ts';
import type { Workplace } from './workplace.ts';

export const FILE_BYTES = 20 * 1024 * 1024;
const DIFF_MS = 1000;

const pathField = z.string().min(1).describe('Absolute, or from the working folder');

const isOrdinary = ({ cwd }: Workplace, path: string): boolean => isInside(cwd, path) && !holdsCredentials(path);

function bytesAt(path: string): Outcome<Buffer> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) return refuse('not_found', `${quoted(path)} is no file`, 'Check the path');
  return stats.size > FILE_BYTES
    ? refuse('too_large', `the file is larger than ${FILE_BYTES} bytes`, 'Use the shell')
    : readFileSync(path);
}

/** Asks first, unless the file is an ordinary one of the working folder or was handed over. */
export async function readBytes(at: Workplace, given: string, context: CallContext): Promise<Outcome<Buffer>> {
  const path = locate(at.cwd, given);
  const isFree = isOrdinary(at, path) || (at.given.has(path) && !holdsCredentials(path));
  const details = { title: `Read ${path}`, locations: [{ path }] };
  return (isFree ? undefined : await at.permissions.check(`read ${path}`, context, details)) ?? bytesAt(path);
}

/** A byte order mark stays in the text, so that an edit keeps it. */
function textIn(bytes: Outcome<Buffer>): Outcome<string> {
  if (isRefusal(bytes)) return bytes;
  return isUtf8(bytes) && !bytes.includes(0)
    ? bytes.toString()
    : refuse('invalid_input', 'the file is not UTF-8 text', 'Use view_image, or the shell');
}

/** A grant for the session covers the working folder, and elsewhere only that file. */
function checkChange(at: Workplace, path: string, context: CallContext): Promise<Refusal | undefined> {
  return at.permissions.check(isOrdinary(at, path) ? 'edit' : `edit ${path}`, context, {
    title: `Change ${path}`,
    locations: [{ path }],
  });
}

function replaceFile(path: string, text: string): void {
  const [draft, mode] = [`${path}.${crypto.randomUUID()}`, statSync(path, { throwIfNoEntry: false })?.mode];
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(draft, text, { mode });
  if (mode !== undefined) chmodSync(draft, mode);
  renameSync(draft, path);
}

const readInput = z.strictObject({
  path: pathField,
  offset: z.int().min(1).default(1).describe('The first line'),
  limit: z.int().min(1).default(2000),
});
const writeInput = z.strictObject({ path: pathField, content: z.string() });
const replaceInput = z.strictObject({
  path: pathField,
  old_str: z.string().min(1),
  new_str: z.string(),
  replace_all: z.boolean().default(false),
});

function numbered(text: string, offset: number, limit: number): string {
  const lines = text.replace(/^\uFEFF|\r?\n$/g, '').split(/\r?\n/);
  const shown = lines.slice(offset - 1, offset - 1 + limit).map((line, position) => `${offset + position}\t${line}`);
  return [...shown, ...(shown.length < lines.length ? [`[The file has ${lines.length} lines]`] : [])].join('\n');
}

/** Nothing is awaited between reading and writing, so edits in one reply cannot undo each other. */
function edit(path: string, { old_str, new_str, replace_all }: z.output<typeof replaceInput>): Outcome<string> {
  const before = textIn(bytesAt(path));
  if (isRefusal(before)) return before;
  // A model sees no carriage returns, and so writes none.
  const hasReturns = before.includes('\r\n') && (!old_str.includes('\n') || !before.includes(old_str));
  const [wanted = '', replacement] = [old_str, new_str].map((text) =>
    hasReturns ? text.replace(/\r?\n/g, '\r\n') : text,
  );
  const pieces = before.split(wanted);
  if (pieces.length === 1)
    return refuse('not_found', 'old_str is not in the file', 'Read the file, and copy the text exactly');
  if (pieces.length > 2 && !replace_all)
    return refuse(
      'conflict',
      `old_str is in the file ${pieces.length - 1} times`,
      'Give more of the text around it, or set replace_all',
    );
  const after = pieces.join(replacement);
  replaceFile(path, after);
  return (
    createPatch(path, before, after, undefined, undefined, { timeout: DIFF_MS }) ??
    `Replaced ${pieces.length - 1} times.`
  );
}

export const fileTools = (at: Workplace): Tool[] => [
  defineTool({
    name: 'read_file',
    description: 'Read a text file, with numbered lines.',
    input: readInput,
    kind: 'read',
    titleOf: ({ path }) => `Read ${path}`,
    async run({ path, offset, limit }, context) {
      const text = textIn(await readBytes(at, path, context));
      return isRefusal(text) ? text : numbered(text, offset, limit);
    },
  }),
  defineTool({
    name: 'write_file',
    description: 'Create a file with its folders, or replace all of it.',
    input: writeInput,
    kind: 'edit',
    titleOf: ({ path }) => `Write ${path}`,
    async run({ path: given, content }, context) {
      const path = locate(at.cwd, given);
      if (statSync(path, { throwIfNoEntry: false })?.isFile() === false)
        return refuse('invalid_input', `${quoted(path)} is no file`, 'Name one');
      const refusal = await checkChange(at, path, context);
      if (!refusal) replaceFile(path, content);
      return refusal ?? `Wrote ${path}`;
    },
  }),
  defineTool({
    name: 'str_replace',
    description: 'Replace a text that is in a file exactly once, or with replace_all everywhere. Gives the diff.',
    input: replaceInput,
    kind: 'edit',
    titleOf: ({ path }) => `Edit ${path}`,
    async run(input, context) {
      const path = locate(at.cwd, input.path);
      return (await checkChange(at, path, context)) ?? edit(path, input);
    },
  }),
];
