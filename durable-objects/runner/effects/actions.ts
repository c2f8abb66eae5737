import type { Step } from '../../../core/workflows/definition.ts';
import { secondsIn } from '../../../core/workflows/schedule.ts';
import { render } from '../../../core/workflows/templates.ts';
import { signalRun } from '../../../operations/scripts.ts';
import { requestApproval } from './approvals.ts';
import { askAgent } from './asking.ts';
import { addReaction, sendDm, sendMessage, setTopic } from './chat.ts';
import type { Action } from './effect.ts';
import { callTool } from './tools.ts';
import { sleep } from './waits.ts';
import { callWebhook } from './webhook.ts';

const delay: Action<'delay'> = async (parts, { id, duration }) => {
  const seconds = secondsIn(duration);
  const waiting = await sleep(parts, id, seconds * 1000);
  return waiting ? { ...waiting, text: `It waits for ${duration}.` } : { output: { slept_secs: seconds } };
};

const sendSignal: Action<'signal_run'> = async (parts, { id, run_id, signal }, scope) => {
  const input = { run_id: render(run_id, scope), signal, payload: scope.trigger };
  const result = await callTool(parts, id, signalRun.name, input);
  return 'output' in result ? { output: { sent: true } } : result;
};

export const ACTIONS: { [Name in Step['action']]: Action<Name> } = {
  send_message: sendMessage,
  send_dm: sendDm,
  add_reaction: addReaction,
  set_channel_topic: setTopic,
  call_webhook: callWebhook,
  delay,
  request_approval: requestApproval,
  ask_agent: askAgent,
  signal_run: sendSignal,
};
