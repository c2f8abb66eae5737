import { useQuery } from '@tanstack/preact-query';
import { Compass } from 'lucide-preact';
import type { ComponentChildren, ComponentType } from 'preact';
import { Browse } from '../chat/browse.tsx';
import { ChannelPage } from '../chat/channel-page.tsx';
import { NeedsYou } from '../chat/needs-you.tsx';
import { Search } from '../chat/search.tsx';
import { Page } from '../ui/page.tsx';
import { Empty, Failed, Waiting } from '../ui/states.tsx';
import { GettingStarted, Home } from './home.tsx';
import { address } from './router.ts';

type Screen = ComponentType<{ id: string; part?: string; thread?: string }>;

/** For a page that the first screen does without. */
function later<Module>(load: () => Promise<Module>, pick: (module: Module) => Screen): Screen {
  const queryKey = ['page', String(Math.random())];
  return (props) => {
    const { data, error } = useQuery({
      queryKey,
      queryFn: async () => [pick(await load())],
      staleTime: 'static',
      gcTime: Number.POSITIVE_INFINITY,
    });
    const Found = data?.[0];
    // After a deploy the old files are gone, and only a reload finds the new ones.
    return Found ? (
      <Found {...props} />
    ) : error ? (
      <Failed error={error} retry={() => location.reload()} />
    ) : (
      <Waiting />
    );
  };
}

const SCREENS: Record<string, Screen> = {
  '/': Home,
  '/start': GettingStarted,
  '/c/:id{/t/:thread}?': ChannelPage,
  '/c/:id/:part(canvas|pins|details)': ChannelPage,
  '/channels': Browse,
  '/needs-you': NeedsYou,
  '/search': Search,
  '/agents': later(
    () => import('../manage/agents.tsx'),
    (page) => page.Agents,
  ),
  '/agents/new{/:part(local)}?': later(
    () => import('../manage/new-agent.tsx'),
    (page) => page.NewAgent,
  ),
  '/agents/:id{/:part(memory|runs)}?': later(
    () => import('../manage/agent.tsx'),
    (page) => page.Agent,
  ),
  '/people{/:part(invites|tokens|audit)}?': later(
    () => import('../manage/people.tsx'),
    (page) => page.People,
  ),
  '/settings': later(
    () => import('../manage/settings.tsx'),
    (page) => page.Settings,
  ),
  '/runs': later(
    () => import('../work/runs.tsx'),
    (page) => page.Runs,
  ),
  '/runs/:id': later(
    () => import('../work/run.tsx'),
    (page) => page.Run,
  ),
  '/usage': later(
    () => import('../work/usage.tsx'),
    (page) => page.Usage,
  ),
  '/workflows': later(
    () => import('../work/workflows.tsx'),
    (page) => page.Workflows,
  ),
  '/workflows/new': later(
    () => import('../work/workflow.tsx'),
    (page) => page.NewWorkflow,
  ),
  '/workflows/:id': later(
    () => import('../work/workflow.tsx'),
    (page) => page.Workflow,
  ),
  '/triggers': later(
    () => import('../work/triggers.tsx'),
    (page) => page.Triggers,
  ),
  '/triggers/:id': later(
    () => import('../work/triggers.tsx'),
    (page) => page.Trigger,
  ),
};

const ROUTES = Object.entries(SCREENS).map(([pathname, screen]) => [new URLPattern({ pathname }), screen] as const);

export function Routes(): ComponentChildren {
  for (const [pattern, Found] of ROUTES) {
    const groups = pattern.exec(address.value.href)?.pathname.groups;
    if (groups) return <Found key={groups.id} {...groups} id={groups.id ?? ''} />;
  }
  return (
    <Page title="Not found">
      <Empty icon={Compass} title="There is no such page">
        <a href="/">Back to the workspace</a>
      </Empty>
    </Page>
  );
}
