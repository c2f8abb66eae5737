import { z } from 'zod';
import { isRefusal, parseJson } from '../protocol/refusal.ts';
import type { Operation } from './operation.ts';

export interface FieldSchema {
  type?: string;
  description?: string;
  enum?: unknown[];
  default?: unknown;
}

export interface InputSchema {
  [keyword: string]: unknown;
  type: 'object';
  properties: Record<string, FieldSchema>;
  required?: string[];
}

const generated = new WeakMap<z.ZodObject, InputSchema>();

/** An input as JSON Schema, less what would only lengthen a model's prompt. Its parser still checks it all. */
export function jsonSchemaOf(input: z.ZodObject): InputSchema {
  let schema = generated.get(input);
  if (!schema) {
    const { $schema: _dialect, ...rest } = z.toJSONSchema(input, {
      io: 'input',
      override({ jsonSchema }) {
        for (const keyword of ['pattern', 'allOf', 'minLength', 'maxLength'] as const) delete jsonSchema[keyword];
        if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      },
    });
    schema = rest as InputSchema;
    generated.set(input, schema);
  }
  return schema;
}

export const inputSchemaOf = ({ input }: Operation): InputSchema => jsonSchemaOf(input);

const BOOLEANS: Record<string, boolean> = { true: true, 1: true, false: false, 0: false };

/** Reads a query parameter or a command-line argument. Text that does not fit is left for the parser to refuse. */
export function fromText(field: FieldSchema | undefined, text: string): unknown {
  switch (field?.type) {
    case 'integer':
    case 'number':
      return /^-?\d+(\.\d+)?$/.test(text) ? Number(text) : text;
    case 'boolean':
      return Object.hasOwn(BOOLEANS, text) ? BOOLEANS[text] : text;
    case 'array':
      return text
        .split(',')
        .map((item) => item.trim())
        .filter(Boolean);
    case 'object': {
      const json = parseJson(text, 'object');
      return isRefusal(json) ? text : json.value;
    }
    default:
      return text;
  }
}
