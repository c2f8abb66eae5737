import { Address } from '../../protocol/addresses.ts';
import { Kind } from '../../protocol/kinds.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { VOTES } from '../../protocol/message-events.ts';
import { isRefusal, type Outcome, refuse } from '../../protocol/refusal.ts';
import { type Change, type ChannelFacts, inActiveChannel, type Proposal, type Rule } from '../admission.ts';
import { targetMessage } from './message.ts';

/** A rule for what is attached to a message. The message decides the channel, so the event needs no `h` tag. */
function onMessage(admit: (proposal: Proposal, channel: ChannelFacts, messageId: string) => Outcome<Change>): Rule {
  return {
    needs: 'target',
    ...inActiveChannel('messages:write', (proposal, channel) => {
      const message = targetMessage(proposal.event, channel);
      return isRefusal(message) ? message : admit(proposal, channel, message.id);
    }),
  };
}

export const addReaction = onMessage(({ event, actor }, { holdings }, messageId) => {
  if ([...event.content].length > LIMITS.emojiLength) {
    return refuse('too_large', `a reaction is at most ${LIMITS.emojiLength} characters`, 'Reply instead');
  }
  const address = Address.reaction(messageId, actor, event.content);
  if (holdings.at(address)) return refuse('conflict', 'you have already added this reaction', 'Nothing needs doing');
  if (holdings.countUnder(Address.reactions(messageId)) < LIMITS.reactionsPerMessage) return { address };
  return refuse('too_large', `a message holds at most ${LIMITS.reactionsPerMessage} reactions`, 'Reply instead');
});

export const pinMessage = onMessage((_proposal, { holdings }, messageId) => {
  const address = Address.pin(messageId);
  if (holdings.at(address)) return { redundant: true };
  if (holdings.countOfKind(Kind.pin) < LIMITS.pinsPerChannel) return { address };
  return refuse('too_large', `a channel holds at most ${LIMITS.pinsPerChannel} pins`, 'Unpin a message first');
});

export const castVote = onMessage(({ event, actor }, { state }, messageId) => {
  if (state?.channel_type !== 'forum') return refuse('invalid_input', 'votes are for forums', 'Add a reaction instead');
  if (Object.values<string>(VOTES).includes(event.content)) return { address: Address.vote(messageId, actor) };
  return refuse('invalid_input', "a vote's content must be +, - or 0", 'Use 0 to take a vote back');
});
