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

const inputSchemas = new Map<Operation, InputSchema>();

/** The input as JSON Schema, less what would only lengthen a model's prompt. The handler's parser still checks it all. */
export function inputSchemaOf(operation: Operation): InputSchema {
  let schema = inputSchemas.get(operation);
  if (!schema) {
    const { $schema: _dialect, ...generated } = z.toJSONSchema(operation.input, {
      io: 'input',
      override({ jsonSchema }) {
        for (const keyword of ['pattern', 'allOf', 'minLength', 'maxLength'] as const) delete jsonSchema[keyword];
        if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
      },
    });
    schema = generated as InputSchema;
    inputSchemas.set(operation, schema);
  }
  return schema;
}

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
