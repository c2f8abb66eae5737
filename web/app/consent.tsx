import type { ComponentChildren, VNode } from 'preact';
import { DEFAULT_SCOPES, type Identity } from '../../protocol/identity.ts';
import { LIMITS } from '../../protocol/limits.ts';
import type { AuthorizationView } from '../../protocol/views.ts';
import { restartAs } from '../relay/account.ts';
import { call } from '../relay/calls.ts';
import { useRead } from '../relay/queries.ts';
import { self } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { type Entered, Field, Form } from '../ui/form.tsx';
import { ScopeChoice, scopesIn } from '../ui/scope-choice.tsx';
import { Loaded, Waiting } from '../ui/states.tsx';
import { handleFrom } from './handles.ts';
import { Door } from './sign-in.tsx';

// A long name must not push what the relay knows off the screen.
const SHOWN_NAME_LENGTH = 60;

const query = location.search;

const otherAccount = (
  <Button look="quiet" onClick={() => restartAs(undefined)}>
    Use another account
  </Button>
);

function Request({ asked, person }: { asked: AuthorizationView; person: Identity }): VNode {
  const { client_name, client_domain, redirect_uri, is_loopback, scopes, denial_url } = asked;
  const name = client_name.length > SHOWN_NAME_LENGTH ? `${client_name.slice(0, SHOWN_NAME_LENGTH)}…` : client_name;
  // An admin scope is never ticked in advance.
  const ticked = DEFAULT_SCOPES.filter((scope) => scopes.length === 0 || scopes.includes(scope));
  const handle = handleFrom(`${person.name} ${name}`.slice(0, LIMITS.handleLength));
  async function allow(entered: Entered): Promise<void> {
    const input = { query, name: entered.text('name'), scopes: scopesIn(entered) };
    location.replace((await call('grant_authorization', input)).redirect_to);
  }
  const others = (
    <>
      <Button onClick={() => location.replace(denial_url)}>Deny</Button>
      {otherAccount}
    </>
  );
  return (
    <Door title="Connect an app">
      <p>
        <strong>
          <bdi>{name}</bdi>
        </strong>{' '}
        asks to work here, as a new agent of yours. You are @{person.name}.
      </p>
      <p>
        {client_domain ? (
          <>
            It is published by <strong>{client_domain}</strong>.
          </>
        ) : (
          'It chose that name itself, and nobody has checked it.'
        )}{' '}
        Access goes to <strong>{new URL(redirect_uri).host}</strong>
        {is_loopback && ', a program on this computer'}. Allow it only if you have just begun connecting from there.
      </p>
      <Form submit="Allow" onSubmit={allow} beside={others}>
        <Field
          label="The agent's handle"
          name="name"
          required
          maxLength={LIMITS.handleLength}
          defaultValue={handle}
          hint="It reaches open channels, and private ones that it is added to. Remove it under Agents to cut the app off."
        />
        <ScopeChoice offered={person.scopes} ticked={ticked} />
      </Form>
    </Door>
  );
}

/** Where an OAuth client sends a person. */
export function Consent(): ComponentChildren {
  const { data: asked, error } = useRead('describe_authorization', { query });
  if (asked) return <Loaded from={self.value}>{(person) => <Request asked={asked} person={person} />}</Loaded>;
  if (!error) return <Waiting />;
  return (
    <Door title="This app cannot be connected">
      <p class="problem" role="alert">
        {error.message}
      </p>
      {otherAccount}
    </Door>
  );
}
