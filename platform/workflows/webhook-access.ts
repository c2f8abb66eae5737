import type { StepOf } from '../../core/workflows/definition.ts';
import { originOf, secretNotFor, secretsOf } from '../../core/workflows/requests.ts';
import { isListed } from '../../protocol/outgoing.ts';
import { isRefusal, type Outcome } from '../../protocol/refusal.ts';
import { openSecrets } from '../d1/secrets.ts';
import type { Env } from '../env.ts';
import { settingsOf } from '../settings.ts';

/** Checks that an author may make a step's call, and gives the secrets that it names. */
export async function clearWebhook(
  env: Env,
  author: string,
  step: StepOf<'call_webhook'>,
): Promise<Outcome<{ secrets: Record<string, string> }>> {
  const origin = originOf(step.url, settingsOf(env).privateHosts);
  if (isRefusal(origin)) return origin;
  const names = secretsOf(step);
  const secrets = await openSecrets(env, author, names, (hosts) => isListed(origin, hosts));
  const missing = names.find((name) => !Object.hasOwn(secrets, name));
  return missing === undefined ? { secrets } : secretNotFor(missing, origin);
}
