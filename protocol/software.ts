export const SOFTWARE = { name: 'sprout-edge', version: '0.1.0' } as const;
