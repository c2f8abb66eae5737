import { namedKeysSchema } from '../../protocol/channel-events.ts';
import { tagValues } from '../../protocol/event.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, parseWith, refuse } from '../../protocol/refusal.ts';
import type { Proposal, Rule } from '../admission.ts';
import { newChannelState } from '../channel-state.ts';

export function participantsOf({ event, actor, vouched }: Omit<Proposal, 'now'>): Outcome<string[]> {
  const named = parseWith(namedKeysSchema, tagValues(event, 'p'), 'list of participants');
  if (isRefusal(named)) return named;
  const participants = [...new Set([actor, ...(vouched?.participants ?? []), ...named])].sort();
  if (participants.length <= LIMITS.dmParticipants) return participants;
  const message = `a DM holds at most ${LIMITS.dmParticipants} participants, you included`;
  return refuse('invalid_input', message, 'Create a private channel instead');
}

/** The channel's id follows from the participants, so one that exists is already theirs. */
export const openDm: Rule = {
  scope: 'messages:write',
  inChannel(proposal, channel) {
    const participants = participantsOf(proposal);
    if (isRefusal(participants)) return participants;
    if (channel.state) return { redundant: true };
    const state = newChannelState(channel.id, proposal.actor, proposal.now, {
      name: participants.length > 2 ? 'Group DM' : 'DM',
      channel_type: 'dm',
      visibility: 'private',
      member_count: participants.length,
      participant_pubkeys: participants,
    });
    return { state, roles: participants.map((pubkey) => [pubkey, 'member']) };
  },
};

/** It opens another DM, so that a newcomer does not see what was said before. */
export const extendDm: Rule = { ...openDm, needs: 'participants' };
