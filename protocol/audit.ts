import { z } from 'zod';
import { namedSchema } from './views.ts';

export const auditEntrySchema = z.object({
  seq: z.int(),
  created_at: z.int(),
  actor: namedSchema,
  action: z.enum([
    'minted',
    'admitted',
    'joined',
    'removed',
    'set_role',
    'transferred',
    'issued_token',
    'revoked_token',
    'invited',
    'revoked_invite',
    'approved',
    'denied',
    'continued_chain',
    'stopped_chain',
  ]),
  /** The identity that it was done to, or whose run was decided on. */
  subject: namedSchema.nullable(),
  /** Ids and roles. Never what was said or asked, since an admin cannot read every channel. */
  detail: z.string().nullable(),
});

export type AuditEntry = z.infer<typeof auditEntrySchema>;
export type AuditAction = AuditEntry['action'];
