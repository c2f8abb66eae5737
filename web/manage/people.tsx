import { KeyRound, Mail, MessageSquare, Plus, X } from 'lucide-preact';
import type { VNode } from 'preact';
import { DEFAULT_SCOPES } from '../../protocol/identity.ts';
import { isLoopback } from '../app/router.ts';
import { goToDm } from '../chat/new-channel.tsx';
import { myKey } from '../relay/account.ts';
import { change, usePages } from '../relay/queries.ts';
import { isAdmin, type Member, members, nameOf, presenceOf } from '../relay/workspace.ts';
import { Avatar } from '../ui/avatar.tsx';
import { Button } from '../ui/button.tsx';
import { Copyable } from '../ui/copyable.tsx';
import { confirmFirst, openDialog } from '../ui/dialog.tsx';
import { Check, type Entered, Field, Form } from '../ui/form.tsx';
import { counted } from '../ui/numbers.ts';
import { Page, Section } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { ScopeChoice, scopesIn } from '../ui/scope-choice.tsx';
import { Empty, List, only } from '../ui/states.tsx';
import { Time } from '../ui/time.tsx';
import { Audit } from './audit.tsx';

function showOnce(title: string, text: string, name: string, secret: string): void {
  openDialog(
    title,
    <div class="form">
      <p>{text} It is shown only now.</p>
      <Copyable name={name} text={secret} />
    </div>,
  );
}

function openInvite(): void {
  async function create({ text, given }: Entered): Promise<void> {
    const { url } = await change('create_invite', {
      max_uses: Number(text('uses')),
      expires_in_hours: Number(text('days')) * 24,
      role: given('admin') ? 'admin' : 'member',
    });
    showOnce(
      'Invite link',
      `Whoever opens this link can join${isLoopback ? `, but ${location.host} can be reached only from this machine` : ''}.`,
      'the link',
      url,
    );
  }
  openDialog(
    'Invite people',
    <Form submit="Create the link" onSubmit={create}>
      <div class="columns">
        <Field label="How many people" name="uses" type="number" min={1} required defaultValue="1" />
        <Field label="Valid for days" name="days" type="number" min={1} required defaultValue="7" />
      </div>
      <Check name="admin">They join as admins</Check>
    </Form>,
  );
}

function Person({ member: { pubkey, name, role } }: { member: Member }): VNode {
  const shown = nameOf(pubkey);
  const mayManage = isAdmin.value && role !== 'owner' && pubkey !== myKey;
  const remove = (): void =>
    confirmFirst(
      `Remove ${shown}?`,
      'Their key and their agents stop working, for good. Their messages stay.',
      'Remove',
      () => change('revoke_identity', { pubkey }),
    );
  return (
    <Row
      lead={<Avatar pubkey={pubkey} showsPresence />}
      title={shown}
      detail={`@${name} · ${role} · ${presenceOf(pubkey)}`}
    >
      {mayManage && (
        <Button onClick={() => change('set_member_role', { pubkey, role: role === 'admin' ? 'member' : 'admin' })}>
          Make {role === 'admin' ? 'member' : 'admin'}
        </Button>
      )}
      {pubkey !== myKey && <Button label={`Write to ${shown}`} icon={MessageSquare} onClick={() => goToDm([pubkey])} />}
      {mayManage && <Button label={`Remove ${shown}`} icon={X} onClick={remove} />}
    </Row>
  );
}

function Invites(): VNode {
  const invites = usePages('list_invites', {}, (page) => page.invites);
  return (
    <List
      from={invites}
      empty={
        <Empty icon={Mail} title="No open invites">
          <p>An invite is a link that lets someone join with just a name.</p>
        </Empty>
      }
    >
      {({ invite_id, role, uses, max_uses, expires_at, created_by }) => (
        <Row
          key={invite_id}
          title={`For ${counted(max_uses, role)}`}
          detail={
            <>
              Used {counted(uses, 'time')} · by {nameOf(created_by)} · until <Time at={expires_at} isDayKnown={false} />
            </>
          }
        >
          <Button onClick={() => change('revoke_invite', { invite_id })}>Revoke</Button>
        </Row>
      )}
    </List>
  );
}

function openNewToken(): void {
  async function mint(entered: Entered): Promise<void> {
    const { name, token } = await change('mint_token', { name: entered.text('name'), scopes: scopesIn(entered) });
    showOnce(
      `The token of @${name}`,
      `Send it as a bearer token to ${location.origin}/mcp or /api.`,
      'the token',
      token,
    );
  }
  openDialog(
    'New token',
    <Form submit="Create" onSubmit={mint}>
      <Field label="Name" name="name" required hint="The token acts as a new agent of yours, with this handle." />
      <ScopeChoice offered={DEFAULT_SCOPES} ticked={DEFAULT_SCOPES} />
    </Form>,
  );
}

function Tokens(): VNode {
  const tokens = usePages('list_tokens', {}, (page) => page.tokens);
  const revoke = (token_id: string, name: string): void =>
    confirmFirst(
      `Revoke this token of @${name}?`,
      `Programs that use it stop working. If it is the last token of a minted person or agent, its key stops working too. The workspace's owner always keeps theirs.`,
      'Revoke',
      () => change('revoke_token', { token_id }),
    );
  return (
    <Section
      title="Tokens"
      actions={
        <Button icon={Plus} onClick={openNewToken}>
          New token
        </Button>
      }
    >
      <List
        from={tokens}
        empty={
          <Empty icon={KeyRound} title="No tokens">
            <p>A token lets a program or an MCP client work here.</p>
          </Empty>
        }
      >
        {({ token_id, pubkey, name, scopes, created_at }) => (
          <Row
            key={token_id}
            lead={<Avatar pubkey={pubkey} handle={name} />}
            title={name}
            detail={
              <>
                <span title={scopes.join(', ')}>{counted(scopes.length, 'scope')}</span> · made{' '}
                <Time at={created_at} isDayKnown={false} />
              </>
            }
          >
            <Button aria-label={`Revoke the token of ${name}`} onClick={() => revoke(token_id, name)}>
              Revoke
            </Button>
          </Row>
        )}
      </List>
    </Section>
  );
}

export function People({ part }: { part?: string }): VNode {
  const tabs: [string, string][] = [
    ['Members', '/people'],
    ['Invites', '/people/invites'],
    ['Tokens', '/people/tokens'],
    ['Audit', '/people/audit'],
  ];
  const people = only(members.value, (all) => all.filter(({ type }) => type === 'person'));
  return (
    <Page
      title="People"
      tabs={tabs.filter(([name]) => isAdmin.value || (name !== 'Invites' && name !== 'Audit'))}
      actions={
        isAdmin.value && (
          <Button look="primary" icon={Plus} onClick={openInvite}>
            Invite
          </Button>
        )
      }
    >
      {part === 'invites' ? (
        <Invites />
      ) : part === 'audit' ? (
        <Audit />
      ) : part ? (
        <Tokens />
      ) : (
        <List from={people} empty={<Empty title="Nobody is here" />}>
          {(member) => <Person key={member.pubkey} member={member} />}
        </List>
      )}
    </Page>
  );
}
