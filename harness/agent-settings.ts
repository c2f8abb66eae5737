import { z } from 'zod';
import { API_KEY_VARIABLE, badSetting, type Environment } from '../client/settings.ts';
import { checkProvider, contextTokensSchema, DEFAULT_CONTEXT_TOKENS, providerSchema } from '../protocol/hosting.ts';
import { checkEncrypted } from '../protocol/outgoing.ts';

const settingsSchema = z.object({
  SPROUT_AGENT_PROVIDER: z.enum(providerSchema.options, `one of ${providerSchema.options.join(', ')}`),
  SPROUT_AGENT_MODEL: z.string("the model's id"),
  SPROUT_AGENT_BASE_URL: z.url({ protocol: /^https?$/, error: 'an http or https URL' }).optional(),
  [API_KEY_VARIABLE]: z
    .string()
    .regex(/^[\x20-\x7e]+$/, 'the key alone, on one line')
    .optional(),
  SPROUT_AGENT_CONTEXT_TOKENS: z.coerce
    .number("the model's window, in tokens")
    .pipe(contextTokensSchema)
    .default(DEFAULT_CONTEXT_TOKENS),
});

/** The built-in agent's, which a harness checks before it starts that. */
export function readAgentSettings(env: Environment) {
  const given = Object.entries(env).flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : []));
  const { data, error } = settingsSchema.safeParse(Object.fromEntries(given));
  const [issue] = error?.issues ?? [];
  const variable = String(issue?.path[0]);
  if (!data)
    return badSetting(`${variable} is ${env[variable]?.trim() ? 'not valid' : 'not set'}`, `Give ${issue?.message}`);
  const { SPROUT_AGENT_PROVIDER: provider, SPROUT_AGENT_BASE_URL: baseUrl, [API_KEY_VARIABLE]: apiKey } = data;
  const settings = {
    provider,
    baseUrl,
    apiKey,
    model: data.SPROUT_AGENT_MODEL,
    contextTokens: data.SPROUT_AGENT_CONTEXT_TOKENS,
  };
  const refusal = checkProvider(settings) ?? (baseUrl && apiKey ? checkEncrypted(new URL(baseUrl)) : undefined);
  return refusal ? badSetting(refusal.message, refusal.hint) : settings;
}
