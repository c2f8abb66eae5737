import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';
import { refuse } from '../protocol/refusal.ts';
import type { Shelf } from './session.ts';
import { defineTool, type Tool } from './tools.ts';

const NOTE_LENGTH = 200;

/** Keeps both ends, where a text says the most. `note` is told where the gap begins and how long it is. */
export function cutMiddle(text: string, length: number, note: (offset: number, count: number) => string): string {
  if (text.length <= length) return text;
  const half = Math.floor((length - NOTE_LENGTH) / 2);
  return `${text.slice(0, half)}\n[${note(half, text.length - 2 * half)}]\n${text.slice(-half)}`.toWellFormed();
}

export const leftOut = (_offset: number, count: number): string => `${count} characters are left out`;

/** Gives what the model is shown of a result, and keeps the rest. */
export function shownPartOf(shelf: Shelf, key: string, result: string): string {
  if (result.length <= LIMITS.shownResultLength) return result;
  const kept = cutMiddle(result, LIMITS.keptResultLength, leftOut);
  shelf.put(`result-${key}`, kept);
  return cutMiddle(
    kept,
    LIMITS.shownResultLength,
    (offset, count) => `${leftOut(offset, count)}: read_result has them, with id "${key}" and offset ${offset}`,
  );
}

const input = z.strictObject({ id: z.string().regex(/^\d+\.\d+$/), offset: z.int().min(0).default(0) });

export const readResultTool = (shelf: Shelf): Tool =>
  defineTool({
    name: 'read_result',
    description: "Read the part of a tool's long result that was left out.",
    input,
    kind: 'read',
    isRepeatable: true,
    run({ id, offset }) {
      const whole = shelf.get<string>(`result-${id}`);
      if (whole === undefined)
        return refuse('not_found', 'no long result has this id', 'Use the id that the result names');
      const end = offset + LIMITS.shownResultLength - NOTE_LENGTH;
      return whole.slice(offset, end).toWellFormed() + (end < whole.length ? `\n[It goes on at offset ${end}]` : '');
    },
  });
