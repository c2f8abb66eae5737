import type { OperationName } from '../operations/catalogue.ts';
import type { FieldSchema } from '../operations/json-schema.ts';
import type { Operation } from '../operations/operation.ts';

/** What the CLI knows of an operation without loading its schemas and its handler, which takes longer than a call. */
export interface Outline
  extends Pick<Operation, 'description' | 'route' | 'list' | 'wrapped' | 'signs' | 'positional' | 'columns'> {
  name: OperationName;
  heading: string;
  /** The command's words. There are none if it is not offered as one. */
  words: string[];
  fields: Record<string, FieldSchema>;
}
