// It imports nothing of vitest, since `test/stored/make.ts` runs it too.
import { setTimeout } from 'node:timers/promises';
import { orThrow } from '../../cli/or-throw.ts';
import { SproutClient } from '../../client/client.ts';
import { uploadFile } from '../../client/files.ts';
import { startChatModel } from './chat-model.ts';

export function callerAt(url, { token }) {
  const client = new SproutClient({ url, credential: { token } });
  return Object.assign(async (name, input = {}) => orThrow(await client.call(name, input)), { relay: client.relay });
}

export async function until(look) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await setTimeout(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`it never came to be that ${look}`);
}

const DEPLOY = `name: deploy
trigger: {on: manual}
steps:
  - {id: approve, action: request_approval, from: owner, message: Deploy?}
  - {id: announce, action: send_message, text: Deploying}`;

const WAITING_SCRIPT = `export default async (input, ctx) => (await ctx.waitForEvent({ signal: 'go' })).word`;

export const answeringModel = () => startChatModel(() => ({ text: 'The proxy is slow.' }));

export const hostedOn = (model) => ({
  provider: 'openai-compatible',
  model: 'm',
  base_url: model.url,
  api_key: 'unreal',
});

async function chat(owner, ada, people, fileBytes) {
  const general = await owner('create_channel', { name: 'general' });
  const hiring = await owner('create_channel', { name: 'hiring', visibility: 'private' });
  const post = (caller, content, more) => caller('send_message', { channel_id: general.id, content, ...more });
  await owner('add_channel_member', { channel_id: general.id, pubkeys: people.map(({ pubkey }) => pubkey) });
  await owner('send_message', { channel_id: hiring.id, content: 'A private word on checkout' });
  const bytes = Uint8Array.from({ length: fileBytes }, (_, n) => (n * 31) % 251);
  const files = [
    orThrow(await uploadFile(ada.relay, new Blob([bytes]), 'trace.bin')).sha256,
    (await ada('upload_attachment', { name: 'notes.txt', content: 'Grün 🌱' })).sha256,
  ];
  const root = await post(ada, '@owner checkout is slow, see these \u0000 日本語', { attachments: files });
  const { event_id } = root;
  const reply = await post(owner, 'Loking', { parent_event_id: event_id });
  await owner('edit_message', { event_id: reply.event_id, content: 'Looking at checkout' });
  await owner('delete_message', { event_id: (await post(owner, 'Wrong channel')).event_id });
  await owner('add_reaction', { event_id, emoji: '👍' });
  await owner('pin_message', { event_id });
  await owner('set_canvas', { channel_id: general.id, content: '# Launch' });
  await owner('mark_read', { channel_id: general.id, seq: root.seq });
  await owner('set_mute', { channel_id: hiring.id, muted: true });
  await ada('set_profile', { display_name: 'Ada', about: 'Payments' });
  const dm = await owner('open_dm', { pubkeys: [people[0].pubkey], content: 'A minute for checkout?' });
  return { general: general.id, channels: [general.id, hiring.id, dm.channel_id], event_id, files };
}

/** Gives a workspace something of everything, with work that waits. What it returns is plain JSON. */
export async function furnish(url, { token, pubkey }, fileBytes) {
  const owner = callerAt(url, { token });
  const [ada, lead, helper, gone] = [
    await owner('mint_token', { name: 'ada', person: true }),
    await owner('mint_token', { name: 'lead' }),
    await owner('mint_token', { name: 'helper' }),
    await owner('mint_token', { name: 'gone', person: true }),
  ];
  await owner('revoke_identity', { pubkey: gone.pubkey });
  await owner('create_invite');
  await owner('set_secret', { name: 'HOOK', value: 'unreal', hosts: ['example.com'] });
  const said = await chat(owner, callerAt(url, ada), [ada], fileBytes);
  const channel_id = said.general;
  const reaches = (run_id, status) => until(async () => (await owner('get_run', { run_id })).status === status);

  const model = await answeringModel();
  await owner('create_hosted_agent', { name: 'fizz', persona: 'Brief', ...hostedOn(model) });
  await owner('write_agent_memory', { agent: 'fizz', path: 'team.md', content: 'Releases are on Tuesdays.' });
  await owner('send_message', { channel_id, content: '@fizz why is it slow?' });
  const answered = await until(async () =>
    (await owner('list_runs', { agent: 'fizz' })).runs.find((run) => run.title && run.status === 'succeeded'),
  );
  model.close();
  const schedule = { on: 'schedule', at: '2099-01-01T09:00:00Z', agent: 'helper', prompt: 'Happy new year' };
  const trigger = await owner('create_trigger', { channel_id, name: 'New year', ...schedule });

  // What has a deadline is kept apart from what reads the same on any day.
  const work = await owner('create_channel', { name: 'work' });
  await owner('add_channel_member', { channel_id: work.id, pubkeys: [lead.pubkey, helper.pubkey] });
  const workflow = await owner('create_workflow', { channel_id: work.id, yaml_definition: DEPLOY });
  const approval = await owner('trigger_workflow', { workflow_id: workflow.id });
  const script = await owner('run_script', { channel_id: work.id, source: WAITING_SCRIPT });
  const mail = { to: 'helper', kind: 'task', body: 'Count the retries', channel_id: work.id };
  const { task_id } = await callerAt(url, lead)('send_agent_message', mail);
  await Promise.all([reaches(approval.run_id, 'waiting'), reaches(script.run_id, 'waiting')]);
  const [{ approval_token }] = await until(async () => {
    const pending = (await owner('get_feed_actions')).items.filter((item) => item.approval_token);
    return pending.length > 0 && pending;
  });
  await until(async () => (await owner('list_runs', { agent: 'helper' })).runs[0]?.status_text);
  return {
    ...said,
    ...{ owner: { token, pubkey }, ada, lead, helper, gone, task_id, approval_token },
    work: work.id,
    workflow_id: workflow.id,
    trigger_id: trigger.id,
    runs: { answered: answered.id ?? answered.run_id, approval: approval.run_id, script: script.run_id },
  };
}
