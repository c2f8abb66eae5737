import { z } from 'zod';
import { LIMITS } from '../protocol/limits.ts';
import { quoted, refuse } from '../protocol/refusal.ts';
import { secretSchema } from '../protocol/workflows.ts';
import { okOutput } from './fields.ts';
import { operation } from './operation.ts';

const secretInput = z.strictObject({
  name: z
    .string()
    .trim()
    .regex(/^[A-Za-z]\w{0,63}$/, 'use up to 64 letters, digits and underscores, with a letter first'),
});

const hostField = z
  .string()
  .trim()
  .toLowerCase()
  .refine(
    (host) => URL.parse(`any://${host}`)?.host === host && host !== '',
    'expected a host such as api.example.com',
  );

export const setSecret = operation({
  name: 'set_secret',
  description: 'Store a secret for your workflows to send to these hosts. Nobody can read it back.',
  input: secretInput.extend({
    value: z.string().min(1).max(LIMITS.secretLength),
    hosts: z.array(hostField).min(1).max(20),
  }),
  output: secretSchema,
  scope: 'jobs:write',
  offeredAs: [],
  route: { method: 'PUT', path: '/secrets/:name' },
  handler: ({ name, value, hosts }, { secrets }) => secrets.store(name, value.toWellFormed(), hosts),
});

export const listSecrets = operation({
  name: 'list_secrets',
  description: 'List the names and hosts of your secrets.',
  input: z.strictObject({}),
  output: z.object({ secrets: z.array(secretSchema) }),
  scope: 'jobs:read',
  offeredAs: ['command'],
  route: { method: 'GET', path: '/secrets' },
  list: 'secrets',
  wrapped: true,
  command: ['secrets', 'list'],
  columns: ['name', 'hosts', 'updated_at'],
  handler: async (_input, { secrets }) => ({ secrets: await secrets.list() }),
});

export const deleteSecret = operation({
  name: 'delete_secret',
  description: 'Erase one of your secrets.',
  input: secretInput,
  output: okOutput,
  scope: 'jobs:write',
  offeredAs: ['command'],
  route: { method: 'DELETE', path: '/secrets/:name' },
  command: ['secrets', 'delete'],
  positional: ['name'],
  handler: async ({ name }, { secrets }) =>
    (await secrets.remove(name))
      ? { ok: true }
      : refuse('not_found', `secret ${quoted(name)} not found`, '"sprout secrets list" has yours'),
});
