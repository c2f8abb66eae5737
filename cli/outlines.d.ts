/** The build derives it from the catalogue, in `scripts/build/outlines.ts`. */
declare module 'virtual:outlines' {
  type Name = import('../operations/catalogue.ts').OperationName;

  export const OUTLINES: Record<Name, import('./outline.ts').Outline>;
  export const LOADERS: Record<Name, () => Promise<import('../operations/operation.ts').Operation>>;
}
