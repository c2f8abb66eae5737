import { useQuery } from '@tanstack/preact-query';
import { Download, QrCode } from 'lucide-preact';
import type { VNode } from 'preact';
import { encode } from 'uqr';
import { isLoopback } from '../app/router.ts';
import { type Theme, theme } from '../app/theme.ts';
import { saveAs } from '../chat/attachments.tsx';
import { type Account, account, forget, knownAccounts, myKey, restartAs } from '../relay/account.ts';
import { canPush, currentSubscription, startPush, stopPush } from '../relay/push.ts';
import { change } from '../relay/queries.ts';
import { memberOf, members, muted, placeOf } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Copyable } from '../ui/copyable.tsx';
import { confirmFirst, openDialog } from '../ui/dialog.tsx';
import { Field, Form } from '../ui/form.tsx';
import { notify } from '../ui/notices.tsx';
import { Page, Section } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Loaded } from '../ui/states.tsx';

const linkFor = (nsec: string): string => `${location.origin}/#key=${nsec}`;

function showQrCode(nsec: string): void {
  const { data, size } = encode(linkFor(nsec), { border: 3 });
  const squares = data.flatMap((row, y) => row.flatMap((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : [])));
  openDialog(
    'Add a phone',
    <div class="form">
      <svg class="qr" viewBox={`0 0 ${size} ${size}`} role="img" aria-label="A QR code that signs you in">
        <path d={squares.join('')} />
      </svg>
      <p>Scan this with your phone’s camera. Whoever sees it can act as you.</p>
      {isLoopback && (
        <p class="problem">
          A phone cannot reach {location.host}. Open the workspace at its public https address first.
        </p>
      )}
    </div>,
  );
}

function Key({ nsec }: { nsec: string }): VNode {
  const backup = `Sprout Edge at ${location.origin}\n\nPrivate key: ${nsec}\n\nThis link signs you in: ${linkFor(nsec)}\n`;
  return (
    <>
      <p>
        It is your identity, and it is kept in this browser. Without a backup, clearing the browser’s data locks you
        out.
      </p>
      <div class="actions">
        <Button icon={Download} onClick={() => saveAs('sprout-key.txt', new Blob([backup]))}>
          Download a backup
        </Button>
        <Button icon={QrCode} onClick={() => showQrCode(nsec)}>
          Add a phone
        </Button>
        <Button onClick={() => openDialog('Your private key', <Copyable name="the key" text={nsec} />)}>
          Show the key
        </Button>
      </div>
    </>
  );
}

function Notifications(): VNode {
  const { data: isOn, refetch } = useQuery({
    queryKey: ['push'],
    queryFn: async () => (await currentSubscription()) !== null,
  });
  return (
    <>
      <p>
        {canPush
          ? `Notifications are ${isOn ? 'on' : 'off'} in this browser. They come for what needs you, unless you are looking at it.`
          : 'This browser takes no notifications from here. On an iPhone, add the app to the Home Screen first.'}
      </p>
      {canPush && (
        <div class="actions">
          <Button
            look={isOn ? undefined : 'primary'}
            onClick={() => (isOn ? stopPush() : startPush()).finally(refetch)}
          >
            Turn notifications {isOn ? 'off' : 'on'}
          </Button>
        </div>
      )}
      {muted.value.length > 0 && (
        <ul class="rows" aria-label="Muted">
          {muted.value.map((topic) => {
            const [channel_id = '', thread_id] = topic.split(':');
            return (
              <Row
                key={topic}
                title={`${thread_id ? 'A thread in ' : ''}${placeOf(channel_id)}`}
                href={`/c/${topic.replace(':', '/t/')}`}
                detail="Muted"
              >
                <Button onClick={() => change('set_mute', { channel_id, thread_id, muted: false })}>Unmute</Button>
              </Row>
            );
          })}
        </ul>
      )}
    </>
  );
}

async function leaveFor(next: Account | undefined): Promise<void> {
  await stopPush().catch(() => {});
  if (!next) forget(account as Account);
  restartAs(next);
}

export function Settings(): VNode {
  const me = memberOf(myKey);
  const warning = account?.nsec
    ? 'Your key is erased from this browser. Without a backup, you cannot sign in again.'
    : 'Your drafts are erased from this browser.';
  return (
    <Page title="Settings">
      <Section title="Profile">
        <Loaded from={members.value}>
          {() => (
            <Form
              submit="Save"
              onSubmit={({ text }) =>
                change('set_profile', { display_name: text('name').trim() }).then(() => notify('Saved'))
              }
            >
              <Field
                label="Display name"
                name="name"
                defaultValue={me?.display_name ?? ''}
                hint={`Your handle is @${me?.name}.`}
              />
            </Form>
          )}
        </Loaded>
      </Section>
      <Section title="Notifications">
        <Notifications />
      </Section>
      <Section title="Appearance">
        <Field
          label="Theme"
          value={theme.value}
          onValue={(value) => (theme.value = value as Theme)}
          options={[
            ['system', 'As the system'],
            ['light', 'Light'],
            ['dark', 'Dark'],
          ]}
        />
      </Section>
      <Section title="Your key">
        {account?.nsec ? <Key nsec={account.nsec} /> : <p>Your extension holds it.</p>}
      </Section>
      <div class="actions">
        {knownAccounts()
          .filter(({ pubkey, name }) => name && pubkey !== myKey)
          .map((other) => (
            <Button key={other.pubkey} onClick={() => leaveFor(other)}>
              Switch to @{other.name}
            </Button>
          ))}
        <Button look="danger" onClick={() => confirmFirst('Sign out?', warning, 'Sign out', () => leaveFor(undefined))}>
          Sign out
        </Button>
      </div>
    </Page>
  );
}
