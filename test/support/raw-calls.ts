import { expect } from 'vitest';
import { findOperation } from '../../operations/catalogue.ts';

// Requests inside workerd without the typed client, which refuses much before the relay sees it.

export const ORIGIN = 'http://relay.test';

/** Why the relay refuses a request, or undefined if it does not. It may never blame itself. */
export async function refusalOf({ token }, method, path, { body, headers } = {}) {
  const response = await fetch(ORIGIN + path, {
    method,
    body,
    headers: { Authorization: `Bearer ${token}`, ...headers },
  });
  const text = await response.text();
  expect(response.status, text.slice(0, 500)).toBeLessThan(500);
  if (response.ok) return undefined;
  const { error, hint } = JSON.parse(text);
  expect([error, hint]).toEqual([expect.any(String), expect.any(String)]);
  return error;
}

const asText = (value) => (typeof value === 'string' ? value : JSON.stringify(value ?? null)).toWellFormed();

export function refusalOfCall(caller, name, input, headers) {
  const { method, path } = findOperation(name).route;
  const fields = { ...input };
  const filledPath = path.replace(/:(\w+)/g, (_segment, field) => {
    delete fields[field];
    // An empty segment or one of dots would lead to another route.
    return encodeURIComponent(asText(input?.[field]).replace(/^\.*$/, '_'));
  });
  if (method !== 'GET')
    return refusalOf(caller, method, `/api${filledPath}`, { body: JSON.stringify(fields), headers });
  const query = new URLSearchParams(Object.entries(fields).map(([field, value]) => [field, asText(value)]));
  return refusalOf(caller, method, `/api${filledPath}?${query}`, { headers });
}
