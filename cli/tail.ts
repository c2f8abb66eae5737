import { type Command, InvalidArgumentError } from 'commander';
import { followChannel } from '../client/follow-channel.ts';
import { agentLineOf } from '../protocol/agent-lines.ts';
import { attachmentsOf } from '../protocol/attachments.ts';
import { type NostrEvent, tagValue } from '../protocol/event.ts';
import { isMessageKind, Kind } from '../protocol/kinds.ts';
import type { LinkEntry } from '../protocol/link.ts';
import { claimedThread, targetOf } from '../protocol/message-events.ts';
import { isRefusal, type Refusal } from '../protocol/refusal.ts';
import { perform, wantsJson } from './action.ts';
import type { CommandClient } from './command-client.ts';
import { printable, transcript } from './render.ts';

function parseSeq(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a message's seq, or 0 for the start.");
}

/** What a person is shown of an event, if anything. */
function wordsFor(event: NostrEvent): string | undefined {
  const line = agentLineOf(event);
  if (line) return line.type === 'ask_ended' && line.outcome === 'answered' ? undefined : line.text;
  if (isMessageKind(event.kind)) return event.content;
  if (event.kind === Kind.edit) return `(edited ${targetOf(event)})\n${event.content}`;
  if (event.kind === Kind.reaction) return `(reacted with ${event.content} to ${targetOf(event)})`;
  if (event.kind === Kind.deletion || event.kind === Kind.moderatorDeletion) return `(deleted ${targetOf(event)})`;
  return undefined;
}

async function printerFor(client: CommandClient): Promise<(entry: LinkEntry) => Promise<void>> {
  const information = await fetch(`${client.relay.url}/info`)
    .then((response) => response.json())
    .catch(() => ({}));
  const relayKey = (information as { self?: string }).self ?? '';
  const handles = new Map([[relayKey, '[relay]']]);
  return async ({ event }) => {
    const content = wordsFor(event);
    if (content === undefined) return;
    const pubkey = (event.pubkey === relayKey ? tagValue(event, 'actor') : undefined) ?? event.pubkey;
    if (!handles.has(pubkey)) {
      const named = await client.call('resolve_names', { identities: [pubkey] });
      if (!isRefusal(named)) handles.set(pubkey, named.identities[pubkey]?.name ?? pubkey.slice(0, 8));
    }
    const { id: event_id, created_at } = event;
    const depth = claimedThread(event).parent ? 1 : 0;
    const shown = {
      event_id,
      created_at,
      pubkey,
      name: handles.get(pubkey) ?? null,
      content,
      depth,
      attachments: attachmentsOf(event),
    };
    console.log(`${printable(transcript([shown]))}\n`);
  };
}

async function tail(
  client: CommandClient,
  channel: string,
  after: number | undefined,
  json: boolean,
): Promise<Refusal | undefined> {
  const named = await client.call('resolve_names', { channel, head: true });
  if (isRefusal(named)) return named;
  const print = json ? async (entry: LinkEntry) => console.log(JSON.stringify(entry)) : await printerFor(client);
  console.error(`Following ${printable(channel)} after seq ${after ?? named.head}`);
  let printed = Promise.resolve();
  const refusal = await followChannel(client.relay, {
    channelId: named.channel_id ?? channel,
    after: after ?? named.head,
    signal: new AbortController().signal,
    onEntry(entry) {
      printed = printed.then(() => print(entry));
    },
  });
  await printed;
  return refusal;
}

export function addTail(program: Command): void {
  program
    .command('tail')
    .description("Print a channel's messages as they come. With --json, every event, one a line.")
    .argument('<channel>', 'name or id')
    .option('--after <seq>', 'begin after this sequence number (default: now)', parseSeq)
    .action((channel: string, { after }: { after?: number }, command: Command) =>
      perform(command, (client) => tail(client, channel, after, wantsJson(command))),
    );
}
