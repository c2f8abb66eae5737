import {
  discoverAuthorizationServerMetadata,
  registerClient,
  startAuthorization,
} from '@modelcontextprotocol/sdk/client/auth.js';

export const REDIRECT = 'https://app.example/callback';

/** What an MCP client keeps for its SDK's OAuth code. `sentTo` is where it would open a browser. */
export function oauthProvider(redirectUrl, client_name) {
  const kept = {};
  return {
    kept,
    redirectUrl,
    clientMetadata: { client_name, redirect_uris: [redirectUrl], token_endpoint_auth_method: 'none' },
    state: () => 'the state',
    clientInformation: () => kept.client,
    saveClientInformation: (client) => Object.assign(kept, { client }),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => Object.assign(kept, { tokens }),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => Object.assign(kept, { verifier }),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => Object.assign(kept, { discovery }),
    redirectToAuthorization: (url) => Object.assign(kept, { sentTo: url.href }),
    invalidateCredentials: (what) => delete kept[what],
  };
}

/** An app up to the point where a person must decide, for tests that go on by hand. */
export async function appAsking(origin, { client_id, scope, ...registered } = {}) {
  const metadata = await discoverAuthorizationServerMetadata(origin);
  const clientMetadata = { redirect_uris: [REDIRECT], token_endpoint_auth_method: 'none', ...registered };
  const client = client_id ? { client_id } : await registerClient(origin, { metadata, clientMetadata });
  const { authorizationUrl: url, codeVerifier } = await startAuthorization(origin, {
    metadata,
    clientInformation: client,
    redirectUrl: REDIRECT,
    scope,
  });
  async function post(fields) {
    const body = new URLSearchParams({ client_id: client.client_id, ...fields });
    const response = await fetch(metadata.token_endpoint, { method: 'POST', body });
    return { status: response.status, ...JSON.parse((await response.text()) || '{}') };
  }
  return {
    url,
    post,
    redeem: (code, more) => post({ grant_type: 'authorization_code', code, code_verifier: codeVerifier, ...more }),
    refresh: (refresh_token, more) => post({ grant_type: 'refresh_token', refresh_token, ...more }),
    async allowedBy(person, scopes = ['messages:read', 'channels:read']) {
      const input = { query: url.search, name: crypto.randomUUID(), scopes };
      const { redirect_to } = await person.call('grant_authorization', input);
      return new URL(redirect_to).searchParams.get('code');
    },
  };
}

export async function whoamiAtMcp(origin, token) {
  const response = await fetch(`${origin}/mcp`, {
    method: 'POST',
    headers: {
      Authorization: `Bearer ${token}`,
      Accept: 'application/json, text/event-stream',
      'Content-Type': 'application/json',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'whoami' } }),
  });
  return { status: response.status, ...(await response.json()).result?.structuredContent };
}
