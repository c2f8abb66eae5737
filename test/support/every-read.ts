import { hash } from 'node:crypto';
import { orThrow } from '../../cli/or-throw.ts';
import { downloadFile } from '../../client/files.ts';
import { callerAt } from './furnished.ts';

/** The reads whose answers no deadline changes, as [reader, operation, input]. */
export function lastingReads({ owner, ada, general, channels, event_id, files, runs, workflow_id, trigger_id }) {
  const ofChannel = ['get_channel', 'get_canvas', 'list_channel_members', 'get_channel_history', 'list_pins'];
  return [
    ...channels.flatMap((channel_id) => ofChannel.map((name) => [owner, name, { channel_id }])),
    ...['list_dms', 'whoami', 'get_notifications', 'list_secrets', 'list_workflows', 'list_triggers', 'list_members']
      .concat('list_orphaned_channels')
      .map((name) => [owner, name]),
    ...['get_persona', 'get_hosting', 'list_agent_memory'].map((name) => [owner, name, { agent: 'fizz' }]),
    ...files.map((sha256) => [owner, 'read_attachment', { sha256, length: 100 }]),
    [ada, 'whoami'],
    [ada, 'search', { q: 'checkout' }],
    [owner, 'search', { q: 'checkout' }],
    [owner, 'get_feed_mentions'],
    [owner, 'get_thread', { channel_id: general, event_id }],
    [owner, 'get_event', { event_id }],
    [owner, 'get_reactions', { event_id }],
    [owner, 'get_user_profile', { pubkey: ada.pubkey }],
    [owner, 'read_agent_memory', { agent: 'fizz', path: 'team.md' }],
    [owner, 'get_run', { run_id: runs.answered }],
    [owner, 'get_workflow', { workflow_id }],
    [owner, 'get_trigger', { trigger_id }],
  ];
}

async function pagesOf(call, name, input, most) {
  const pages = [await call(name, input)];
  while (pages.at(-1).next_cursor && pages.length < most)
    pages.push(await call(name, { ...input, cursor: pages.at(-1).next_cursor }));
  return pages;
}

const withoutClock = (key, value) => (key === 'generated_at' ? undefined : value);

/** The answers by their questions, less the relay's own address and the time of asking. */
export async function answersAt(url, reads) {
  const answers = {};
  for (const [reader, name, input = {}, mostPages = Number.POSITIVE_INFINITY] of reads) {
    const pages = await pagesOf(callerAt(url, reader), name, input, mostPages);
    const text = JSON.stringify(pages, withoutClock).replaceAll(/127\.0\.0\.1:\d+/g, 'relay');
    answers[`${reader.pubkey.slice(0, 8)} ${name} ${JSON.stringify(input)}`] = JSON.parse(text);
  }
  return answers;
}

export async function hashOfDownload(url, reader, sha256) {
  return hash('sha256', await orThrow(await downloadFile(callerAt(url, reader).relay, sha256)).bytes());
}
