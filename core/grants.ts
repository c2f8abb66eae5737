import { DEFAULT_SCOPES, type Identity, SCOPES, type Scope, type WorkspaceRole } from '../protocol/identity.ts';
import { isRefusal, type Outcome, type Refusal, refuse } from '../protocol/refusal.ts';

/** Nobody grants a scope that they lack. Without a request, the grant is the default scopes that they hold. */
export function scopesToGrant(granter: Identity, requested: Scope[] | undefined): Outcome<Scope[]> {
  if (!requested) return DEFAULT_SCOPES.filter((scope) => granter.scopes.includes(scope));
  const lacking = requested.filter((scope) => !granter.scopes.includes(scope));
  if (lacking.length === 0) return [...new Set(requested)];
  return refuse(
    'missing_scope',
    `you cannot grant a scope that you lack: ${lacking.join(', ')}`,
    'Ask for fewer scopes',
  );
}

/** Whose credentials a caller may list and revoke: its own, its agents', or as an admin anyone's. */
export function administers(caller: Identity, subject: Pick<Identity, 'pubkey' | 'owner'>): boolean {
  return subject.pubkey === caller.pubkey || subject.owner === caller.pubkey || caller.scopes.includes('admin:users');
}

export function scopesOfRole(role: WorkspaceRole): Scope[] {
  return role === 'member' ? DEFAULT_SCOPES : [...SCOPES];
}

export function checkGrant(granter: Identity, role: WorkspaceRole): Refusal | undefined {
  const scopes = scopesToGrant(granter, scopesOfRole(role));
  return isRefusal(scopes) ? scopes : undefined;
}
