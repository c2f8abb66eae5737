import type { Context } from 'hono';
import type { AppEnv } from '../request-context.ts';

/** A browser that goes to an address, which the web client routes by itself. */
export const wantsPage = ({ req }: Context): boolean =>
  req.method === 'GET' && !req.path.startsWith('/api/') && Boolean(req.header('Accept')?.includes('text/html'));

export async function webClient({ env, req }: Context<AppEnv>): Promise<Response> {
  const page = await env.ASSETS.fetch(new URL('/index.html', req.url));
  const response = new Response(page.body, page);
  response.headers.set('Vary', 'Accept');
  return response;
}
