import { isDeepStrictEqual } from 'node:util';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { MessageView } from '../../protocol/views.ts';
import type { Member } from '../support/member.ts';
import type { Room } from './crowd.ts';
import type { Sent } from './traffic.ts';

async function logOf(reader: Member, channel_id: string): Promise<MessageView[]> {
  const log: MessageView[] = [];
  let cursor: string | undefined;
  do {
    const page = await reader.call('get_channel_history', {
      channel_id,
      order: 'oldest',
      limit: LIMITS.pageItems,
      cursor,
    });
    log.push(...page.messages.filter(({ kind }) => kind === Kind.message));
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
  return log;
}

/** What is wrong in a room that has come to rest. Its stored log says what each subscriber must have heard. */
export async function faultsIn(
  reader: Member,
  { channelId, listeners }: Room,
  acknowledged: Sent[],
): Promise<string[]> {
  const log = await logOf(reader, channelId);
  const ids = log.map(({ event_id }) => event_id);
  const faults = acknowledged.flatMap(({ id, agent }) => {
    if (!ids.includes(id)) return 'an acknowledged message is not stored';
    const answers = log.filter(({ pubkey, parent_event_id }) => pubkey === agent && parent_event_id === id).length;
    return agent && answers !== 1 ? `a mention has ${answers} answers` : [];
  });
  for (const { socket, heard } of listeners) {
    // Its reply comes after whatever was still on its way to this socket.
    await socket.read({ '#h': [channelId], limit: 1 }).catch(({ message }: Error) => faults.push(message));
    if (!isDeepStrictEqual(heard, ids)) faults.push('a subscriber did not get each message once and in order');
  }
  return faults;
}
