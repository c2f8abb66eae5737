import { SproutClient } from '../../client/client.ts';
import type { InputOf, OperationName, OutputOf } from '../../operations/catalogue.ts';
import type { RunBinding } from '../../protocol/harness.ts';
import { type KeyPair, parseSecretKey } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { orThrow } from '../../scripts/local/relay.ts';
import { openWriter, type Writer } from './writer.ts';

export type Credentials = Record<'pubkey' | 'nsec' | 'token', string>;

export const freshName = (): string => `n-${crypto.randomUUID()}`;

/** A person or an agent that calls with its token. A refusal is thrown. */
export class Member {
  readonly credentials: Credentials;
  readonly pubkey: string;
  readonly client: SproutClient;

  constructor(url: string, credentials: Credentials) {
    this.credentials = credentials;
    this.pubkey = credentials.pubkey;
    this.client = new SproutClient({ url, credential: { token: credentials.token } });
  }

  get key(): KeyPair {
    return parseSecretKey(this.credentials.nsec) as KeyPair;
  }

  async call<Name extends OperationName>(
    name: Name,
    input: InputOf<Name>,
    binding?: RunBinding,
  ): Promise<OutputOf<Name>> {
    return orThrow(await this.client.call(name, input, { binding }));
  }

  async mint(type: 'person' | 'agent'): Promise<Member> {
    const minted = await this.call('mint_token', { name: freshName(), person: type === 'person' });
    return new Member(this.client.relay.url, minted);
  }

  /** Private, because that is the dearer kind to check access to. */
  async createChannel(members: Member[] = []): Promise<string> {
    const { id } = await this.call('create_channel', { name: freshName(), visibility: 'private' });
    await this.addMembers(id, members);
    return id;
  }

  async addMembers(channel_id: string, members: Member[]): Promise<void> {
    const pubkeys = members.map(({ pubkey }) => pubkey);
    while (pubkeys.length > 0)
      await this.call('add_channel_member', { channel_id, pubkeys: pubkeys.splice(0, LIMITS.membersPerAddition) });
  }

  openSocket(): Promise<Writer> {
    return openWriter(this.client.relay.url, this.key);
  }
}
