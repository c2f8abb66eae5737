import { nsecEncode } from 'nostr-tools/nip19';
import type { Credential } from '../client/relay.ts';
import { API_KEY_VARIABLE } from '../client/settings.ts';
import { isRefusal, type Outcome, refuse } from '../protocol/refusal.ts';
import type { Outline } from './outline.ts';
import { readPersona, readStandardInput } from './text-file.ts';

type Fields = Record<string, unknown>;

/** An input field whose value is not simply what was typed. */
export interface SpecialField {
  /** A flag that takes no value, with this help. Null offers no flag at all. */
  switchHelp?: string | null;
  /** The fields to put in place of those typed. */
  fill(typed: Fields, credential: Credential): Promise<Outcome<Fields>>;
}

/** By `field`, or by `operation.field`. A secret on a command line would show in process lists and shell history. */
const SPECIAL_FIELDS: Record<string, SpecialField> = {
  private_key: {
    switchHelp: null,
    fill: async (_typed, credential) => ('key' in credential ? { private_key: nsecEncode(credential.key.secret) } : {}),
  },
  api_key: {
    switchHelp: `take it from ${API_KEY_VARIABLE}`,
    async fill({ api_key: isWanted, provider, base_url }) {
      if (!isWanted) return {};
      const api_key = process.env[API_KEY_VARIABLE];
      if (!api_key) return refuse('invalid_input', `${API_KEY_VARIABLE} is not set`, 'Put the key in it');
      // The key in the environment is for the address beside it.
      return { api_key, base_url: base_url ?? ((provider && process.env.SPROUT_AGENT_BASE_URL) || undefined) };
    },
  },
  persona: {
    async fill({ persona: given }) {
      if (typeof given !== 'string') return {};
      const persona = readPersona(given);
      return isRefusal(persona) ? persona : { persona };
    },
  },
  'write_agent_memory.content': {
    fill: async ({ content }) => (content === '-' ? { content: await readStandardInput() } : {}),
  },
};

export const specialFieldOf = ({ name }: Outline, field: string): SpecialField | undefined =>
  SPECIAL_FIELDS[`${name}.${field}`] ?? SPECIAL_FIELDS[field];
