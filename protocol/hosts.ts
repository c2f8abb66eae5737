/** Reads a setting that lists hosts. */
export const hostsIn = (setting = ''): string[] => setting.toLowerCase().match(/[^\s,]+/g) ?? [];
