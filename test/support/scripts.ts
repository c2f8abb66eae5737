import { expect } from 'vitest';

/** Submits the body of a script, with `input` and `ctx` in scope, and gives ways to follow its run. */
export async function submitted(author, channel, body, more) {
  const source = `export default async function (input, ctx) {\n${body}\n}`;
  return following(author, await author.call('run_script', { source, channel_id: channel?.id, ...more }));
}

export function following(reader, { run_id }) {
  const read = () => reader.call('get_run', { run_id, limit: 500 });
  return {
    run_id,
    read,
    children: async () => (await reader.call('list_runs', { parent_id: run_id })).runs.reverse(),
    signal: (signal, payload, more) => reader.call('signal_run', { run_id, signal, payload, ...more }),
    async waits(text = '') {
      await expect.poll(read).toMatchObject({ status: 'waiting', status_text: expect.stringContaining(text) });
    },
    async ended() {
      await expect.poll(async () => (await read()).completed_at).not.toBeNull();
      return read();
    },
    async result() {
      const { error_message, result } = await this.ended();
      expect(error_message).toBeNull();
      return JSON.parse(result);
    },
  };
}
