import { AgentProcess } from '../../harness/agent-process.ts';
import { readLaunch } from '../../harness/config.ts';
import { configureLog } from '../../harness/log.ts';
import { Reaper } from '../../harness/reaper.ts';
import { isRefusal } from '../../protocol/refusal.ts';
import { type Finding, failed, ok, refused, skipped } from './finding.ts';

/** Starts the agent as a harness would, greets it over ACP, and ends it. No model is called. */
export async function checkAgent(options: Record<string, string | undefined>): Promise<Finding> {
  if (!options.agent && !options.agentCommand && !process.env.SPROUT_AGENT_PROVIDER)
    return skipped('none is set; name one with --agent or --agent-command');
  const launch = readLaunch(options, process.env);
  if (isRefusal(launch)) return refused(launch);
  configureLog({ level: 'error', format: 'plain' });
  const reaper = new Reaper();
  try {
    const agent = await AgentProcess.spawn({ launch, reaper, logFile: process.stderr.fd });
    await agent.initialize();
    await agent.stop();
    return ok(`${agent.name} answers over ACP`);
  } catch (error) {
    return failed(`${JSON.stringify(launch.command)} did not answer: ${(error as Error).message}`, launch.hint);
  } finally {
    reaper.close();
  }
}
