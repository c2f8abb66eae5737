import { createECDH, randomBytes } from 'node:crypto';
import { sign } from '../../protocol/event.ts';
import { Kind } from '../../protocol/kinds.ts';
import { draftMessage } from '../../protocol/message-events.ts';
import type { PushTarget } from '../../protocol/notifications.ts';
import { wordOfRank } from '../support/chatter.ts';
import { freshName } from '../support/member.ts';
import { type Case, type Cases, isFull, PAGE, type TrialOf } from './case.ts';
import { inBusiest, post, type Scene, saying } from './scene.ts';

const SCREEN = 50;
const FILE_SENTENCES = 200;
const RARE_WORD = 'aardvark';
const [COMMON, NEXT_COMMON, MIDDLING] = [0, 1, 100].map(wordOfRank) as [string, string, string];

const searchFor =
  (query: (scene: Scene) => string, role: 'reader' | 'guest' = 'reader'): Case<TrialOf<'search'>> =>
  async (scene) => {
    await scene.prop(sayRareWord);
    return { as: scene[role], input: { q: query(scene), ...PAGE }, did: ({ hits }) => hits.length };
  };

const sayRareWord = (scene: Scene): Promise<unknown> =>
  scene.owner.call('send_message', { ...inBusiest(scene), content: RARE_WORD });

async function likedMessage(scene: Scene): Promise<{ event_id: string; emoji: string }> {
  const reaction = { ...(await post(scene)), emoji: '👍' };
  await scene.owner.call('add_reaction', reaction);
  return reaction;
}

async function pinnedMessage(scene: Scene): Promise<{ event_id: string }> {
  const message = await post(scene);
  await scene.owner.call('pin_message', message);
  return message;
}

const createForum = ({ owner }: Scene): Promise<{ id: string }> =>
  owner.call('create_channel', { name: freshName(), channel_type: 'forum' });

const newFile = ({ chatter }: Scene): { name: string; content: string } => ({
  name: `${chatter.word()}.txt`,
  content: Array.from({ length: FILE_SENTENCES }, () => chatter.sentence()).join('\n'),
});

async function upload(scene: Scene): Promise<{ sha256: string }> {
  return { sha256: (await scene.owner.call('upload_attachment', newFile(scene))).sha256 };
}

/** Nothing is pushed to it, because nobody mentions the guest. */
const newDevice = ({ modelUrl }: Scene): PushTarget => ({
  endpoint: `${modelUrl.replace('http:', 'https:')}/${crypto.randomUUID()}`,
  keys: { p256dh: createECDH('prime256v1').generateKeys('base64url'), auth: randomBytes(16).toString('base64url') },
  contact: 'https://chat.example',
});

const muteQuietChannel = ({ guest, quietChannel }: Scene): Promise<unknown> =>
  guest.call('set_mute', { channel_id: quietChannel, thread_id: '0'.repeat(64) });

export const MESSAGE_CASES: Cases = {
  send_message: (scene) => ({ input: saying(scene), did: ({ duplicate }) => !duplicate }),
  send_reply: async (scene) => ({
    input: { ...saying(scene), parent_event_id: (await post(scene)).event_id },
    did: ({ depth }) => depth === 1,
  }),
  edit_message: async (scene) => ({ input: { ...(await post(scene)), content: scene.chatter.sentence() } }),
  delete_message: async (scene) => ({ input: await post(scene), did: ({ deleted }) => deleted }),
  send_typing: (scene) => ({ input: inBusiest(scene) }),
  get_channel_history: (scene) => ({
    as: scene.reader,
    input: { ...inBusiest(scene), with_threads: true, limit: SCREEN },
    did: ({ messages }) => messages.length === SCREEN,
  }),
  get_thread: (scene) => ({
    as: scene.reader,
    input: { ...inBusiest(scene), event_id: scene.thread },
    did: ({ replies }) => replies.length,
  }),
  get_event: ({ reader, thread }) => ({ as: reader, input: { event_id: thread } }),
  resolve_names: (scene) => ({
    input: { channel: scene.busiestChannel, identities: [scene.reader.pubkey], parent: scene.thread },
    did: ({ reply_to }) => reply_to,
  }),
  publish_event: ({ owner, busiestChannel, chatter }) => ({
    input: { event: sign(draftMessage({ channelId: busiestChannel, content: chatter.sentence() }), owner.key) },
    did: ({ duplicate }) => !duplicate,
  }),

  add_reaction: async (scene) => ({ input: { ...(await post(scene)), emoji: '👍' }, did: ({ added }) => added }),
  remove_reaction: async (scene) => ({ input: await likedMessage(scene), did: ({ removed }) => removed }),
  get_reactions: async (scene) => ({
    input: { event_id: (await scene.prop(likedMessage)).event_id },
    did: ({ reactions }) => reactions.length,
  }),
  pin_message: async (scene) => ({ input: await post(scene) }),
  unpin_message: async (scene) => ({ input: await pinnedMessage(scene) }),
  async list_pins(scene) {
    await scene.prop(pinnedMessage);
    return { input: inBusiest(scene), did: ({ messages }) => messages.length };
  },
  async vote(scene) {
    const topic = {
      channel_id: (await scene.prop(createForum)).id,
      content: scene.chatter.sentence(),
      kind: Kind.forumPost,
    };
    return {
      as: scene.owner,
      input: { event_id: (await scene.owner.call('send_message', topic)).event_id, vote: 'up' },
    };
  },

  get_feed: {
    "a member's of all": ({ reader }) => ({ as: reader, input: PAGE, did: ({ feed }) => isFull(feed.mentions) }),
    "a guest's": ({ guest }) => ({ as: guest, input: PAGE, did: ({ feed }) => isFull(feed.activity) }),
  },
  get_feed_mentions: ({ reader }) => ({ as: reader, input: PAGE, did: ({ items }) => isFull(items) }),
  async mark_read(scene) {
    await post(scene);
    return { as: scene.reader, input: inBusiest(scene), did: ({ read_seq }) => read_seq };
  },
  search: {
    'a rare word': searchFor(() => RARE_WORD),
    'a middling word': searchFor(() => MIDDLING),
    'the commonest word': searchFor(() => COMMON),
    'two common words': searchFor(() => `${COMMON} ${NEXT_COMMON}`),
    'a prefix': searchFor(() => `${wordOfRank(40)}*`),
    'one letter as a prefix': searchFor(() => `${COMMON[0]}*`),
    'in a busy channel': searchFor(({ busiestChannel }) => `${COMMON} in:${busiestChannel}`),
    'in a quiet channel': searchFor(({ quietChannel }) => `${COMMON} in:${quietChannel}`),
    "a guest's": searchFor(() => COMMON, 'guest'),
  },

  set_mute: async (scene) => ({
    as: scene.reader,
    input: { ...inBusiest(scene), thread_id: (await post(scene)).event_id },
  }),
  async get_notifications(scene) {
    await scene.prop(muteQuietChannel);
    return { as: scene.guest, input: {}, did: ({ muted }) => muted.length };
  },
  subscribe_push(scene) {
    const input = newDevice(scene);
    return { as: scene.guest, input, after: () => scene.guest.call('unsubscribe_push', { endpoint: input.endpoint }) };
  },
  async unsubscribe_push(scene) {
    const device = newDevice(scene);
    await scene.guest.call('subscribe_push', device);
    return { as: scene.guest, input: { endpoint: device.endpoint } };
  },

  upload_attachment: (scene) => ({ input: newFile(scene) }),
  read_attachment: async (scene) => ({ input: await scene.prop(upload), did: ({ text }) => text }),
  delete_attachment: async (scene) => ({ input: await upload(scene), did: ({ deleted }) => deleted }),
};
