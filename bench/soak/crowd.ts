import pLimit from 'p-limit';
import type { NostrEvent } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import type { Member } from '../support/member.ts';
import type { Writer } from '../support/writer.ts';

const PEOPLE_PER_CHANNEL = 10;
const CHANNELS_AT_ONCE = 8;
const PROGRESS_EVERY = 50;

export interface Listener {
  socket: Writer;
  /** The ids of the messages that it has been sent, in their order. */
  heard: string[];
}

export interface Room {
  channelId: string;
  agent: Member;
  listeners: Listener[];
}

export interface Crowd {
  rooms: Room[];
  agents: Member[];
}

/** Private channels, each with an agent and with people of its own, who subscribe to it on a Nostr socket each. */
export async function gather(
  owner: Member,
  size: Record<'channels' | 'agents', number>,
  onHeard: (event: NostrEvent) => void,
): Promise<Crowd> {
  const limit = pLimit(CHANNELS_AT_ONCE);
  const agents = await limit.map(Array(size.agents).keys(), async () => {
    const agent = await owner.mint('agent');
    await owner.call('update_agent', { agent: agent.pubkey, respond_to: 'members' });
    return agent;
  });
  async function listen(person: Member, channelId: string): Promise<Listener> {
    const listener: Listener = { socket: await person.openSocket(), heard: [] };
    await listener.socket.subscribe({ kinds: [Kind.message], '#h': [channelId] }, (event) => {
      listener.heard.push(event.id);
      onHeard(event);
    });
    return listener;
  }
  const rooms = await limit.map(Array(size.channels).keys(), async (n) => {
    if (n % PROGRESS_EVERY === 0) console.error(`${n} of ${size.channels} channels set up`);
    const agent = agents[n % agents.length] as Member;
    const people = await Promise.all(Array.from({ length: PEOPLE_PER_CHANNEL }, () => owner.mint('person')));
    const channelId = await owner.createChannel([agent, ...people]);
    return { channelId, agent, listeners: await Promise.all(people.map((person) => listen(person, channelId))) };
  });
  return { rooms, agents };
}
