import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { gate } from '../support/cast.ts';
import { startEditor } from '../support/editor.ts';
import { API_KEY, inTurn, reporting, startProvider } from '../support/provider.ts';
import { WIRE_FORMATS } from '../support/wire-formats.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';

describe.each(Object.keys(WIRE_FORMATS))('%s', (provider) => {
  async function session(decide, models) {
    const model = await startProvider(decide, { provider, models });
    const editor = await startEditor(model);
    return { ...(await editor.open()), editor, requests: model.requests };
  }

  test('streams each piece as it comes, counts tokens, takes an image, and lists its models', async () => {
    const seen = gate();
    async function* text() {
      yield 'One ';
      await seen.passed;
      yield 'two';
    }
    const { prompt, editor, requests, configOptions } = await session(
      () => ({ text: text(), tokens: 100 }),
      ['big', 'small'],
    );
    const response = prompt([
      { type: 'image', mimeType: 'image/png', data: PIXEL },
      { type: 'text', text: 'Count' },
    ]);
    await expect.poll(editor.texts).toEqual(['One ']);
    await expect.poll(() => editor.ofKind('session_info_update')).toMatchObject([{ title: 'A Small Matter' }]);
    seen.open();
    expect(await response).toMatchObject({
      stopReason: 'end_turn',
      usage: { inputTokens: 110, outputTokens: 10 },
      _meta: { sprout: { answer: 'One two' } },
    });
    expect(requests).toMatchObject([{ key: API_KEY, model: 'scripted', said: [{ image: PIXEL }, { text: 'Count' }] }]);
    expect(configOptions[0].options.map(({ value }) => value)).toEqual(['scripted', 'big', 'small']);
  });

  test('makes two calls of one reply, and sends their results back', async () => {
    const { answer, cwd, requests } = await session(
      reporting(['read_file', { path: 'a' }], ['read_file', { path: 'missing' }]),
    );
    writeFileSync(join(cwd, 'a'), 'Alpha');
    expect((await answer()).split('\n')).toEqual(
      expect.arrayContaining([expect.stringContaining('is no file'), '1\tAlpha']),
    );
    const calls = requests[1].said.filter((part) => part.call);
    expect(calls.map((part) => part.call)).toEqual(['read_file', 'read_file']);
    expect(calls[0].thoughtSignature).toBe(provider === 'google' ? 'c2lnbmVk' : undefined);
    expect(requests[0].tools.find(({ name }) => name === 'read_file').schema.required).toEqual(['path']);
  });

  test('waits as long as a 429 asks, and tries again after a 5xx', async () => {
    const times = [];
    const decide = inTurn({ error: 'busy' }, { error: 'down' }, 'At last');
    const { answer } = await session((request) => times.push(Date.now()) && decide(request));
    expect(await answer()).toBe('At last');
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
  });

  test.each(['quietly', 'reset', 'error'])('takes nothing from a stream that is cut short (%s)', async (breaks) => {
    const cut = { text: 'Half an ans', calls: [['write_file', { path: 'x', content: '' }]], breaks };
    const { answer, editor, requests } = await session(inTurn(cut, 'A whole answer'));
    expect([await answer(), editor.asked, requests[1].all]).toEqual(['A whole answer', [], 'Go']);
  });

  test('compacts after a context overflow, and goes on with the same request', async () => {
    const { answer, requests } = await session(inTurn('Noted', { error: 'overflow' }, 'The code is 7', 'Still 7'));
    await answer('My code is 7');
    expect(await answer('What is it?')).toBe('Still 7');
    expect(requests[2]).toMatchObject({ tools: [], all: expect.stringContaining('user: My code is 7') });
    expect(requests[3].all).toMatch(/^Your context was full.*The code is 7.*What is it\?$/s);
  });

  test('tells an outage, a spent quota and a refused key apart, and never quotes the key', async () => {
    const { prompt, requests } = await session(({ last }) => ({ error: last.split('\n').at(-1) }));
    const failureOf = async (error) => ({
      ...(await prompt(error).catch((thrown) => thrown)).data.sprout,
      tries: requests.splice(0).length,
    });
    expect(await failureOf('down')).toMatchObject({
      result: 'faulted',
      tries: 3,
      reason: expect.stringMatching(/answered 5\d\d: .*overloaded/i),
    });
    expect(await failureOf('quota')).toMatchObject({ result: 'paused', tries: 1 });
    expect(await failureOf('denied')).toMatchObject({
      result: 'failed',
      tries: 1,
      reason: expect.stringMatching(/answered 40[01]: .*key.* …$/),
    });
  });

  test('says when the model was cut off or declined', async () => {
    const { prompt } = await session(inTurn({ text: 'A long', stop: 'length' }, { stop: 'refusal' }));
    expect([(await prompt('Go')).stopReason, (await prompt('Go')).stopReason]).toEqual(['max_tokens', 'refusal']);
  });
});
