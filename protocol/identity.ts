import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { type Refusal, refuse } from './refusal.ts';

export const SCOPES = [
  'messages:read',
  'messages:write',
  'channels:read',
  'channels:write',
  'users:read',
  'users:write',
  'jobs:read',
  'jobs:write',
  'subscriptions:read',
  'subscriptions:write',
  'files:read',
  'files:write',
  'admin:channels',
  'admin:users',
] as const;

export const scopeSchema = z.enum(SCOPES);
export type Scope = z.infer<typeof scopeSchema>;

export const DEFAULT_SCOPES: Scope[] = SCOPES.filter((scope) => !scope.startsWith('admin:'));

export const workspaceRoleSchema = z.enum(['owner', 'admin', 'member']);
export type WorkspaceRole = z.infer<typeof workspaceRoleSchema>;

export const identitySchema = z.object({
  pubkey: z.string(),
  name: z.string(),
  type: z.enum(['person', 'agent']),
  owner: z.string().nullable(),
  scopes: z.array(scopeSchema),
});

export type Identity = z.infer<typeof identitySchema>;

/** Who may ask an agent, from the narrowest to the widest. */
export const gateSchema = z.enum(['owner', 'allowlist', 'members']);
export type Gate = z.infer<typeof gateSchema>;

export type HostedState = 'active' | 'paused';

/** What its owner has decided about an agent. */
export interface AgentSettings {
  respond_to?: Gate;
  allowlist?: string[];
  description?: string;
  /** Gets the mail that names no recipient. */
  primary_peer?: string;
  /** Caps for each UTC day. */
  daily_runs?: number;
  daily_tokens?: number;
  /** The relay runs it. */
  hosted?: HostedState;
}

export function checkScope(caller: Pick<Identity, 'scopes'>, scope: Scope): Refusal | undefined {
  if (caller.scopes.includes(scope)) return undefined;
  return refuse('missing_scope', `this needs the scope ${scope}, which you lack`, 'Use a credential that has it');
}

// The characters that NIP-05 allows. The last is a letter or digit, so that "@ada." at a sentence's end is "ada".
const HANDLE = '[a-z0-9](?:[a-z0-9._-]*[a-z0-9])?';

export const SELF = 'me';

export const handleSchema = z
  .string()
  .trim()
  .toLowerCase()
  .max(LIMITS.handleLength)
  .regex(new RegExp(`^${HANDLE}$`), 'use letters and digits, with ".", "_" or "-" only between them')
  .refine((handle) => handle !== SELF, `"${SELF}" stands for the caller`);

const CODE = /```[\s\S]*?(?:```|$)|`[^`\n]*`/g;
// Not in an e-mail address, a URL's path or a package's name.
export const MENTION = /(?<![\w@./+-])@([a-z0-9][\w.-]*)(?![\w.@-]|\/\w)/gi;

/** The handles that a text mentions as `@name`, outside code. */
export function mentionedHandles(text: string): string[] {
  const handles = new Set<string>();
  for (const [, word = ''] of text.replace(CODE, ' ').matchAll(MENTION)) {
    if (word.length <= 2 * LIMITS.handleLength) handles.add(word.replace(/[._-]+$/, '').toLowerCase());
  }
  return [...handles];
}
