import { expect, test } from 'vitest';
import { readSources } from '../../scripts/checks/layers.ts';
import { ROOT } from '../../scripts/local/paths.ts';

test("nothing replaces a row of D1, where the triggers of an export's snapshot would miss the old one", () => {
  const replacing = [...readSources(ROOT)].filter(
    ([path, text]) => /^(platform|workers)\//.test(path) && /\b(replace\s+into|update\s+or\s+replace)\b/i.test(text),
  );
  expect(replacing.map(([path]) => path)).toEqual([]);
});
