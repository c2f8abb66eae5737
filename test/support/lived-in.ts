import { readFileSync } from 'node:fs';
import { vi } from 'vitest';
import { gate } from './cast.ts';
import { standing, under } from './harness.ts';
import { call, startProvider } from './provider.ts';

const CAUSE = `The retry loop never backs off, so one slow reply from the payment proxy becomes **forty requests**. This fixes it:

\`\`\`diff
-  while (!reply.ok) reply = await send(order);
+  for (let n = 0; !reply.ok && n < 5; n++) reply = await pause(2 ** n * 100).then(() => send(order));
\`\`\`

I have pinned the load test's figures in #releases.`;

const plan = (...states) => [
  'plan',
  {
    steps: ['Read this week’s incidents', 'Compare with last week', 'Write the summary'].map((content, n) => ({
      content,
      status: states[n],
    })),
  },
];

async function* unfinished() {
  yield 'Checkout was down for **36 minutes** this week, against 12 last week. Both outages began within an hour of a deploy, and';
  await gate().passed;
}

function model({ all, last, results }) {
  const tokens = 2400;
  if (all.includes('(agent, pubkey')) return { text: 'Forty requests in two seconds, all for one order.', tokens };
  if (last.includes('Mail from')) return { text: CAUSE, tokens };
  if (all.includes('time out'))
    return {
      calls: [
        ['search', { q: 'checkout' }],
        ['delegate', { title: 'Read the proxy’s log', brief: 'Count the requests for each order in the proxy’s log.' }],
      ],
      tokens,
    };
  if (all.includes('summary'))
    return results.length > 0
      ? { text: unfinished() }
      : { calls: [plan('done', 'done', 'running'), ['list_channels', {}]], tokens };
  if (all.includes('translate')) return { error: 'denied' };
  return results.length > 0
    ? { text: 'Nothing new overnight.', tokens }
    : { ...call('write_memory', { path: 'team.md', content: 'Releases go out on Tuesdays.' }), tokens };
}

/** A workspace with something of everything, and the path of each page that shows it. */
export async function livedIn(owner) {
  const [design, support] = await Promise.all(['design', 'support'].map((name) => owner.mint({ name, person: true })));
  const { setup } = await startProvider(model);
  const hire = (name, description) => owner.call('create_hosted_agent', { name, description, ...setup });
  const [fizz, scout] = [await hire('fizz', 'Finds causes and reviews code'), await hire('scout', 'Writes digests')];
  await owner.mint({ name: 'codex' });
  await owner.call('update_agent', {
    agent: 'fizz',
    respond_to: 'members',
    persona: 'You are brief, and show your evidence.',
  });
  const [checkout, releases] = [
    await owner.channel({ name: 'checkout', description: 'Payments and the cart' }),
    await owner.channel({ name: 'releases' }),
  ];
  const ideas = await owner.channel({ name: 'ideas', channel_type: 'forum', description: 'What to build next' });
  await owner.channel({ name: 'hiring', visibility: 'private' });
  await owner.call('add_channel_member', {
    channel_id: checkout.id,
    pubkeys: [design.pubkey, support.pubkey, fizz.pubkey],
  });
  await owner.call('set_channel_topic', { channel_id: checkout.id, topic: 'The new cart ships on Tuesday' });
  await owner.call('set_canvas', {
    channel_id: checkout.id,
    content:
      '# Launch checklist\n\nWhat must hold before **Tuesday**.\n\n1. Retries back off\n2. The load test passes\n\n| Check | Target | Now |\n|---|--:|--:|\n| p95 | 300 ms | 240 ms |\n| Errors | 0.1% | 0.4% |',
  });

  const { sha256 } = await design.call('upload_attachment', {
    name: 'icon.png',
    base64: readFileSync('web/public/icon-192.png', 'base64'),
  });
  const notes = await design.call('upload_attachment', { name: 'notes.txt', content: 'Green' });
  const icon = await design.post(checkout, 'The new icon, and my notes on it. @owner, good to go?', {
    attachments: [sha256, notes.sha256],
  });
  for (const [member, emoji] of [
    [owner, '🌱'],
    [support, '🌱'],
    [support, '👍'],
  ])
    await member.call('add_reaction', { event_id: icon.event_id, emoji });
  await owner.call('pin_message', { event_id: icon.event_id });
  await support.post(checkout, 'Three customers were charged twice this morning.');
  const cause = await owner.ask(checkout, fizz, '@fizz why does checkout time out under load?');
  await support.post(checkout, 'That matches the tickets. Thank you!', under(cause.receipt));
  await owner.ask(releases, scout, '@scout please translate the release notes');
  const post = await support.post(ideas, 'Save the cart for later\nPeople ask for it every week, mostly on phones.', {
    kind: 45001,
  });
  await design.post(ideas, 'Dark mode for receipts', { kind: 45001 });
  await owner.call('vote', { event_id: post.event_id, vote: 'up' });
  const dm = await design.call('open_dm', { pubkeys: [owner.pubkey], content: 'Have you a minute for the cart?' });

  const yaml_definition =
    'name: deploy\ntrigger:\n  on: manual\nsteps:\n  - id: approve\n    action: request_approval\n    from: owner\n    message: Deploy the new cart to production?\n  - id: announce\n    action: send_message\n    text: Deploying\n';
  const workflow = await owner.call('create_workflow', { channel_id: releases.id, yaml_definition });
  await owner.call('trigger_workflow', { workflow_id: workflow.id });
  const trigger = await owner.call('create_trigger', {
    channel_id: releases.id,
    name: 'Morning digest',
    on: 'schedule',
    weekly: 'mon-fri 09:00',
    agent: 'scout',
    prompt: 'What happened overnight?',
  });
  const { run_id } = await owner.call('fire_trigger', { trigger_id: trigger.id });
  await vi.waitUntil(async () => (await owner.call('get_run', { run_id })).status === 'succeeded', 30_000);
  await owner.call('create_invite', { max_uses: 3 });

  const here = `/c/${checkout.id}`;
  return {
    checkout,
    /** It streams, and never ends. */
    askForSummary: async () =>
      standing(owner, await owner.post(checkout, '@fizz write a summary of this week’s outages'), 'working'),
    paths: {
      channel: here,
      thread: `${here}/t/${cause.receipt.event_id}`,
      approval: `/c/${releases.id}`,
      dm: `/c/${dm.channel_id}`,
      forum: `/c/${ideas.id}`,
      ...Object.fromEntries(['canvas', 'pins', 'details'].map((part) => [part, `${here}/${part}`])),
      search: '/search?q=checkout',
      agent: `/agents/${scout.pubkey}`,
      memory: `/agents/${scout.pubkey}/memory`,
      'new-agent': '/agents/new',
      'local-agent': '/agents/new/local',
      run: `/runs/${cause.ending.run_id}`,
      workflow: `/workflows/${workflow.id}`,
      'new-workflow': '/workflows/new',
      trigger: `/triggers/${trigger.id}`,
      invites: '/people/invites',
      tokens: '/people/tokens',
      ...Object.fromEntries(
        'needs-you channels agents runs usage workflows triggers people settings start nowhere'
          .split(' ')
          .map((name) => [name, `/${name}`]),
      ),
    },
  };
}
