import { freshName } from '../support/member.ts';
import { type Cases, isFull, PAGE, type Trial } from './case.ts';
import { inBusiest, type Scene, saying } from './scene.ts';

type InChannel = { channel_id: string };

const remove = ({ owner }: Scene, channel_id: string): Promise<unknown> => owner.call('delete_channel', { channel_id });

async function openChannel({ owner }: Scene): Promise<InChannel> {
  return { channel_id: (await owner.call('create_channel', { name: freshName() })).id };
}

async function orphanedChannel({ owner }: Scene): Promise<InChannel> {
  const founder = await owner.mint('person');
  const channel_id = await founder.createChannel();
  await owner.call('revoke_identity', { pubkey: founder.pubkey });
  return { channel_id };
}

const guestInBusiest = (scene: Scene): InChannel & { pubkey: string } => ({
  ...inBusiest(scene),
  pubkey: scene.guest.pubkey,
});

/** With a new person, since the same people always have the same DM. */
async function newDm(
  scene: Scene,
): Promise<Pick<Trial<never, { created: boolean }>, 'did' | 'after'> & { pubkeys: string[] }> {
  const { pubkey } = await scene.owner.mint('person');
  return {
    pubkeys: [pubkey],
    did: ({ created }) => created,
    after: () => scene.owner.call('revoke_identity', { pubkey }),
  };
}

const readersDm = ({ owner, reader }: Scene): Promise<InChannel> =>
  owner.call('open_dm', { pubkeys: [reader.pubkey], content: 'Hello' });

export const CHANNEL_CASES: Cases = {
  create_channel: (scene) => ({ input: { name: freshName() }, after: ({ id }) => remove(scene, id) }),
  list_channels: {
    "a member's of all": ({ reader }) => ({ as: reader, input: PAGE, did: ({ channels }) => isFull(channels) }),
    "a guest's": ({ guest }) => ({ as: guest, input: PAGE, did: ({ channels }) => channels.length }),
  },
  get_channel: (scene) => ({ input: inBusiest(scene) }),
  update_channel: (scene) => ({ input: { ...inBusiest(scene), description: scene.chatter.sentence() } }),
  set_channel_topic: (scene) => ({ input: { ...inBusiest(scene), topic: scene.chatter.sentence() } }),
  set_channel_purpose: (scene) => ({ input: { ...inBusiest(scene), purpose: scene.chatter.sentence() } }),
  set_channel_retention: (scene) => ({
    input: { ...inBusiest(scene), days: 30 },
    after: () => scene.owner.call('set_channel_retention', { ...inBusiest(scene), days: 0 }),
  }),
  archive_channel: (scene) => ({
    input: inBusiest(scene),
    after: () => scene.owner.call('unarchive_channel', inBusiest(scene)),
  }),
  async unarchive_channel(scene) {
    await scene.owner.call('archive_channel', inBusiest(scene));
    return { input: inBusiest(scene) };
  },
  delete_channel: async (scene) => ({ input: await openChannel(scene), did: ({ deleted }) => deleted }),
  async get_canvas(scene) {
    await scene.owner.call('set_canvas', saying(scene));
    return { input: inBusiest(scene), did: ({ content }) => content };
  },
  set_canvas: (scene) => ({ input: saying(scene) }),

  async join_channel(scene) {
    const input = await scene.prop(openChannel);
    return {
      as: scene.reader,
      input,
      did: ({ joined }) => joined,
      after: () => scene.reader.call('leave_channel', input),
    };
  },
  async leave_channel(scene) {
    await scene.owner.call('add_channel_member', guestInBusiest(scene));
    return { as: scene.guest, input: inBusiest(scene), did: ({ left }) => left };
  },
  add_channel_member: (scene) => ({
    input: guestInBusiest(scene),
    did: ({ added }) => added.length,
    after: () => scene.owner.call('remove_channel_member', guestInBusiest(scene)),
  }),
  async remove_channel_member(scene) {
    await scene.owner.call('add_channel_member', guestInBusiest(scene));
    return { input: guestInBusiest(scene), did: ({ removed }) => removed };
  },
  list_channel_members: (scene) => ({ input: { ...inBusiest(scene), ...PAGE }, did: ({ members }) => isFull(members) }),
  async list_orphaned_channels(scene) {
    await scene.prop(orphanedChannel);
    return { input: PAGE, did: ({ channels }) => channels.length };
  },
  recover_channel: async (scene) => ({ input: await orphanedChannel(scene), after: ({ id }) => remove(scene, id) }),

  async open_dm(scene) {
    const { pubkeys, ...checks } = await newDm(scene);
    return { input: { pubkeys }, ...checks };
  },
  async add_dm_member(scene) {
    const [{ channel_id }, { pubkeys, ...checks }] = [await scene.prop(readersDm), await newDm(scene)];
    return { input: { channel_id, pubkeys }, ...checks };
  },
  async list_dms(scene) {
    await scene.prop(readersDm);
    return { as: scene.reader, input: PAGE, did: ({ dms }) => dms.length };
  },
};
