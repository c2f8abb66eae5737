import { mkdtempDisposableSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createState, loadOrCreateKeys } from '../../cli/host/state.ts';
import { newKeyPair } from '../../protocol/keys.ts';

const newKeys = () => ({ relay: newKeyPair(), owner: newKeyPair() });

test('a state folder made with given keys starts with them, and is never made over', () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'sprout-test-'));
  const [stateDir, keys] = [join(folder.path, 'new'), newKeys()];
  createState(stateDir, keys);
  expect(() => createState(stateDir, newKeys())).toThrow(/holds a workspace already/);
  expect(loadOrCreateKeys(stateDir)).toEqual(keys);
  expect(statSync(join(stateDir, 'keys.json')).mode & 0o777).toBe(0o600);
});

test('a state folder of a newer format is refused', () => {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'sprout-test-'));
  createState(folder.path, newKeys());
  writeFileSync(join(folder.path, 'state.json'), '{"format": 2}');
  expect(() => loadOrCreateKeys(folder.path)).toThrow(/newer version of Sprout Edge: its format is 2/);
});
