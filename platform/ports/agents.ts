import { narrower } from '../../core/gate.ts';
import type { Ports } from '../../operations/ports.ts';
import { NO_LEASE } from '../../protocol/harness.ts';
import { isRefusal, RELAY_FAULT } from '../../protocol/refusal.ts';
import type { AgentView } from '../../protocol/views.ts';
import { findPersona, listAgents, replaceSettings, setOwner, setPersona } from '../d1/agents.ts';
import { addNames, findIdentities, type StoredIdentity } from '../d1/identities.ts';
import type { Call } from './call.ts';

const CHANGE_ATTEMPTS = 10;

export function agentPorts(call: Call): Ports['agents'] {
  const { env, objects, binding } = call;
  async function viewsOf(agents: StoredIdentity[]): Promise<AgentView[]> {
    const unnamed = (pubkey: string): { pubkey: string; name: string | null } => ({ pubkey, name: null });
    const rows = agents.map((agent) => ({
      agent,
      owner: unnamed(agent.owner ?? ''),
      allowlist: (agent.settings.allowlist ?? []).map(unnamed),
      peer: agent.settings.primary_peer ? unnamed(agent.settings.primary_peer) : null,
    }));
    const [presences] = await Promise.all([
      Promise.all(agents.map(({ pubkey }) => objects.agent(pubkey, (agent) => agent.presence()))),
      addNames(
        env,
        rows.flatMap(({ owner, allowlist, peer }) => [owner, ...allowlist, peer ?? owner]),
      ),
    ]);
    return rows.map(({ agent: { pubkey, name, settings }, owner, allowlist, peer }, position) => ({
      pubkey,
      name,
      description: settings.description || null,
      owner: owner.pubkey,
      owner_name: owner.name,
      online: presences[position]?.isOnline ?? false,
      hosted: settings.hosted ?? null,
      respond_to: narrower(settings.respond_to ?? 'owner', presences[position]?.gate ?? 'members'),
      allowlist,
      primary_peer: peer,
      daily_runs: settings.daily_runs ?? null,
      daily_tokens: settings.daily_tokens ?? null,
    }));
  }

  return {
    async list(request) {
      const page = await listAgents(env, request);
      return { ...page, items: await viewsOf(page.items) };
    },
    async change(pubkey, change) {
      for (let attempt = 1; attempt <= CHANGE_ATTEMPTS; attempt++) {
        const agent = (await findIdentities(env, [pubkey])).get(pubkey) as StoredIdentity;
        const settings = change(agent.settings);
        if (isRefusal(settings)) return settings;
        if (!(await replaceSettings(env, pubkey, agent.settings, settings))) continue;
        const { hosted } = settings;
        if (hosted) await objects.agent(pubkey, (stub) => stub.setHosted(hosted));
        return (await viewsOf([{ ...agent, settings }]))[0] as AgentView;
      }
      return RELAY_FAULT;
    },
    persona: (agent) => findPersona(env, agent),
    async setPersona(pubkey, persona) {
      await setPersona(env, pubkey, persona);
      await objects.agent(pubkey, (agent) => agent.personaChanged());
    },
    async setOwner(pubkey, owner) {
      await setOwner(env, pubkey, owner, call.caller.identity.pubkey);
      return (await viewsOf([...(await findIdentities(env, [pubkey])).values()]))[0] as AgentView;
    },
    async beginChild(request) {
      const { pubkey } = call.caller.identity;
      const begun = binding ? await objects.agent(pubkey, (agent) => agent.beginChild(request, binding)) : NO_LEASE;
      if (isRefusal(begun)) return begun;
      await call.dispatch(begun.wakes);
      return { run_id: begun.runId };
    },
  };
}
