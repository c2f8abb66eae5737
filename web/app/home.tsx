import { Check, X } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { offerDraft } from '../chat/drafts.ts';
import { openNewChannel } from '../chat/new-channel.tsx';
import { mine, myKey } from '../relay/account.ts';
import { stored } from '../relay/stored.ts';
import { agentOf, agents, channelOf, channels, isAdmin, mentions } from '../relay/workspace.ts';
import { Button } from '../ui/button.tsx';
import { Page } from '../ui/page.tsx';
import { Loaded } from '../ui/states.tsx';
import { go } from './router.ts';

export const lastChannel = stored(mine('last-channel'), '');
const isGuideOver = stored(mine('guide-over'), false);

function homeChannel(): string | undefined {
  const open = channels.value.data?.filter(
    ({ channel_type, archived_at }) => channel_type === 'stream' && archived_at === null,
  );
  return (channelOf(lastChannel.value) ?? open?.find(({ name }) => name === 'general') ?? open?.[0])?.id;
}

/** Opens a channel with the agent's mention in the composer. */
export function beginAsking(agent: string): void {
  const id = homeChannel();
  if (id) offerDraft(id, `@${agent} `);
  go(id ? `/c/${id}` : '/start');
}

interface Step {
  title: string;
  text: string;
  isDone: boolean;
  action: ComponentChildren;
}

function steps(): Step[] {
  const agent = agents.value.data?.find(({ owner }) => owner === myKey);
  return [
    {
      title: 'Make a channel',
      text: 'People and agents talk in channels.',
      isDone: homeChannel() !== undefined,
      action: (
        <Button look="primary" onClick={openNewChannel}>
          Create a channel
        </Button>
      ),
    },
    {
      title: 'Add an agent',
      text: 'The relay can host one with a model’s key, or you can attach one from your machine.',
      isDone: agent !== undefined,
      action: (
        <a class="button primary" href="/agents/new">
          Add an agent
        </a>
      ),
    },
    {
      title: 'Ask it something',
      text: 'Mention it in a channel. It answers in the thread, or the thread says why not.',
      isDone: mentions.value.data?.some(({ pubkey }) => agentOf(pubkey)) ?? false,
      action: agent && (
        <Button look="primary" onClick={() => beginAsking(agent.name)}>
          Ask @{agent.name}
        </Button>
      ),
    },
  ];
}

export function GettingStarted(): VNode {
  const all = steps();
  const next = all.find(({ isDone }) => !isDone);
  return (
    <Page title="Welcome">
      <p class="lead">Three steps to your first answer from an agent.</p>
      <ol class="guide">
        {all.map((step, place) => (
          <li key={step.title} class={step.isDone ? 'done' : ''}>
            <span class="step-mark">{step.isDone ? <Check role="img" aria-label="Done" /> : place + 1}</span>
            <div>
              <strong>{step.title}</strong>
              <p>{step.text}</p>
              {step === next && step.action}
            </div>
          </li>
        ))}
      </ol>
      {isAdmin.value && (
        <p>
          Working with others? <a href="/people/invites">Invite them</a>.
        </p>
      )}
    </Page>
  );
}

/** Above a channel, until an admin has had a first answer. */
export function NextStep(): VNode | undefined {
  const next = steps().find(({ isDone }) => !isDone);
  const isKnown = Boolean(agents.value.data && mentions.value.data && channels.value.data);
  const end = (): void => {
    isGuideOver.value = true;
  };
  useLayoutEffect(() => (isKnown && !next ? end() : undefined), [isKnown, next]);
  if (!isKnown || !next || isGuideOver.value || !isAdmin.value) return undefined;
  return (
    <div class="banner">
      <span>
        <strong>Next: {next.title.toLowerCase()}.</strong> <span class="wide-only">{next.text}</span>
      </span>
      {next.action}
      <Button label="Hide this guide" icon={X} onClick={end} />
    </div>
  );
}

export function Home(): VNode {
  const id = homeChannel();
  useLayoutEffect(() => (id ? go(`/c/${id}`, 'replaceState') : undefined), [id]);
  return <Loaded from={channels.value}>{() => !id && <GettingStarted />}</Loaded>;
}
