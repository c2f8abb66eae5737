import type { Offer } from '../../protocol/harness.ts';
import type { LocalRelay } from '../../scripts/local/relay.ts';
import { Chatter } from '../support/chatter.ts';
import type { Filled, Role } from '../support/fill.ts';
import { Member } from '../support/member.ts';
import { WireHarness } from '../support/wire-harness.ts';

/** A filled workspace, as the cases see it. */
export interface Scene extends Omit<Filled, 'roles'>, Record<Role | 'owner', Member> {
  chatter: Chatter;
  /** The worker's. */
  harness: WireHarness;
  modelUrl: string;
  /** Makes a prop the first time that a case asks for it. */
  prop<Prop>(make: (scene: Scene) => Promise<Prop>): Promise<Prop>;
}

export async function setScene(
  relay: LocalRelay,
  { roles, ...places }: Filled,
  modelUrl: string,
  signal: AbortSignal,
): Promise<Scene> {
  const cast = Object.fromEntries(
    Object.entries({ ...roles, owner: relay.owner }).map(([role, credentials]) => [
      role,
      new Member(relay.url, credentials),
    ]),
  ) as Record<Role | 'owner', Member>;
  const props = new Map<unknown, Promise<unknown>>();
  const scene: Scene = {
    ...places,
    ...cast,
    modelUrl,
    chatter: new Chatter(),
    harness: await new WireHarness(cast.worker, signal).attach(),
    prop<Prop>(make: (scene: Scene) => Promise<Prop>): Promise<Prop> {
      if (!props.has(make)) props.set(make, make(scene));
      return props.get(make) as Promise<Prop>;
    },
  };
  return scene;
}

export const inBusiest = ({ busiestChannel }: Scene): { channel_id: string } => ({ channel_id: busiestChannel });

export const saying = (scene: Scene): { channel_id: string; content: string } => ({
  ...inBusiest(scene),
  content: scene.chatter.sentence(),
});

/** The owner's new message in the busiest channel. */
export async function post(scene: Scene, mentioned?: Member): Promise<{ event_id: string }> {
  const { event_id } = await scene.owner.call('send_message', {
    ...saying(scene),
    mentions: mentioned ? [mentioned.pubkey] : [],
  });
  return { event_id };
}

/** Gives the offer that `cause` brings to the worker's harness. By default that is a mention. */
export async function beginTurn(
  scene: Scene,
  cause = (): Promise<unknown> => post(scene, scene.worker),
): Promise<Offer> {
  const [offer] = await Promise.all([nextOffer(scene), cause()]);
  return offer;
}

export function nextOffer({ harness }: Scene): Promise<Offer> {
  return new Promise((resolve) => {
    harness.onOffer = resolve;
  });
}

export const endTurn = ({ harness, chatter }: Scene, offer: Offer): Promise<void> =>
  harness.answer(offer, chatter.sentence());
