import { z } from 'zod';
import { contextTokensSchema, providerSchema, serverNameSchema } from '../protocol/hosting.ts';
import { LIMITS } from '../protocol/limits.ts';

const MOST_SERVERS = 16;

const secret = z
  .string()
  .trim()
  .max(LIMITS.secretLength)
  .regex(/^[\x20-\x7e]*$/, 'must be plain ASCII on one line');
const address = z
  .string()
  .trim()
  .max(2000)
  .refine((url) => url === '' || URL.canParse(url), 'expected a URL');

export const providerFields = {
  provider: providerSchema,
  base_url: address.optional().describe("Default: the provider's own"),
  api_key: secret.optional(),
};

export const hostingFields = {
  ...providerFields,
  model: z.string().trim().min(1).max(200),
  context_tokens: contextTokensSchema.optional().describe("The model's window"),
  tools: z.array(z.string().trim()).max(200).optional().describe('The only tools that it may use. Empty for all'),
  network: z.boolean().optional().describe('Whether its code may fetch'),
  mcp_servers: z
    .record(
      serverNameSchema,
      z.strictObject({ url: address.min(1), headers: z.record(z.string().regex(/^[\w-]+$/), secret).default({}) }),
    )
    .refine((servers) => Object.keys(servers).length <= MOST_SERVERS, `at most ${MOST_SERVERS}`)
    .optional(),
};
