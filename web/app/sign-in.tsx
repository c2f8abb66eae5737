import type { ComponentChildren, VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { newKeyPair, parseSecretKey } from '../../protocol/keys.ts';
import {
  type Account,
  account,
  accountOf,
  findExtension,
  knownAccounts,
  remember,
  restartAs,
} from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { Session } from '../relay/session.ts';
import { Button } from '../ui/button.tsx';
import { type Entered, Field, Form } from '../ui/form.tsx';
import { handleFrom } from './handles.ts';

export function Door({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <main class="door">
      <img src="/icon.svg" alt="" width="48" height="48" />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

async function enter(candidate: Account): Promise<void> {
  const { name } = await call('whoami', {}, { as: new Session(candidate) });
  restartAs({ ...candidate, name });
}

async function extensionAccount(): Promise<Account> {
  const extension = await findExtension();
  if (!extension) throw new Error('No Nostr extension (NIP-07) was found in this browser.');
  return { pubkey: await extension.getPublicKey() };
}

function accountIn(text: string): Account {
  const key = parseSecretKey(/nsec1\w+/.exec(text)?.[0] ?? text);
  if (!key) throw new Error('That is no private key. One begins with nsec1, or is 64 hex digits.');
  return accountOf(key);
}

export function SignIn({ problem }: { problem?: string }): VNode {
  const others = knownAccounts().filter(({ pubkey, name }) => name && (!problem || pubkey !== account?.pubkey));
  const extension = <Button onClick={async () => enter(await extensionAccount())}>Use an extension</Button>;
  return (
    <Door title="Sign in to Sprout Edge">
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      {others.map((other) => (
        <Button key={other.pubkey} onClick={() => enter(other)}>
          Continue as @{other.name}
        </Button>
      ))}
      <Form submit="Sign in" onSubmit={({ text }) => enter(accountIn(text('key')))} beside={extension}>
        <Field
          label="Private key"
          name="key"
          type="password"
          placeholder="nsec1…"
          autocomplete="current-password"
          required
          hint="It stays in this browser."
        />
      </Form>
      <small>
        New here? Ask an admin for an invite link. If you run this relay, open the link that <code>npm start</code>{' '}
        prints.
      </small>
    </Door>
  );
}

export function Join({ code }: { code: string }): VNode {
  // An earlier try may have joined without hearing so.
  const fresh = useMemo(
    () => knownAccounts().find(({ invite, nsec }) => nsec && invite === code) ?? accountOf(newKeyPair()),
    [],
  );
  async function join({ text, given }: Entered): Promise<void> {
    const source = text('source');
    const newcomer = source === 'extension' ? await extensionAccount() : given('key') ? accountIn(text('key')) : fresh;
    const as = new Session(newcomer);
    const name = given('handle') ?? handleFrom(text('name')) ?? `user-${newcomer.pubkey.slice(0, 6)}`;
    // First, since the invite is spent even if the reply is lost.
    remember({ ...newcomer, name, invite: newcomer === fresh ? code : undefined });
    const joined = await call('accept_invite', { code, name }, { as });
    if (text('name').trim() !== joined.name) await call('set_profile', { display_name: text('name').trim() }, { as });
    restartAs({ ...newcomer, name: joined.name, invite: undefined });
  }
  return (
    <Door title="You are invited">
      <p>Join this workspace, where people and agents work in the same channels.</p>
      <Form submit="Join" onSubmit={join}>
        <Field label="Your name" name="name" required autofocus autocomplete="name" maxLength={40} />
        <details>
          <summary>Choose a handle, or bring your own key</summary>
          <div class="form">
            <Field label="Handle" name="handle" hint="For @mentions. By default it is made from your name." />
            <Field
              label="Private key"
              name="key"
              type="password"
              placeholder="nsec1…"
              hint="By default one is made, and kept in this browser."
            />
            <label class="check">
              <input type="checkbox" name="source" value="extension" /> Use my Nostr extension
            </label>
          </div>
        </details>
      </Form>
    </Door>
  );
}
