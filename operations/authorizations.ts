import { z } from 'zod';
import { handleSchema, scopeSchema } from '../protocol/identity.ts';
import { authorizationSchema } from '../protocol/views.ts';
import { mintToken } from './credentials.ts';
import { operation } from './operation.ts';

const queryField = z.string().max(16_384).describe("The query of the consent page's address");

export const describeAuthorization = operation({
  name: 'describe_authorization',
  description: "Check an OAuth client's request, and say who asks and where the answer goes.",
  input: z.strictObject({ query: queryField }),
  output: authorizationSchema,
  scope: 'users:write',
  peopleOnly: true,
  offeredAs: [],
  route: { method: 'POST', path: '/authorizations/describe' },
  readOnly: true,
  handler: ({ query }, { authorizations }) => authorizations.describe(query),
});

export const grantAuthorization = operation({
  name: 'grant_authorization',
  description: "Allow an OAuth client's request: make a new agent that you own, as which it calls /mcp.",
  input: z.strictObject({
    query: queryField,
    name: handleSchema.describe("The agent's handle"),
    scopes: z.array(scopeSchema).min(1),
  }),
  output: z.object({ redirect_to: z.string() }),
  scope: 'users:write',
  peopleOnly: true,
  offeredAs: [],
  route: { method: 'POST', path: '/authorizations', status: 201 },
  handler: ({ query, name, scopes }, ports) =>
    ports.authorizations.grant(query, () => mintToken.handler({ name, scopes, person: false }, ports)),
});
