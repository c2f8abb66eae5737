import { base64nopad } from '@scure/base';
import { checkAddress } from '../../protocol/outgoing.ts';
import { type Outcome, quoted, type Refusal, refuse } from '../../protocol/refusal.ts';
import type { StepOf } from './definition.ts';
import { type Scope, ValueError } from './scope.ts';
import { type Escape, literalOf, pathsIn, render } from './templates.ts';

// How a `call_webhook` step becomes a request. A value stays a value, in each part of it.

/** The origin of a URL's template, which no value can change. `allowed` are the private hosts that the operator lists. */
export function originOf(template: string, allowed: string[]): Outcome<URL> {
  const [written = ''] = /^https?:\/\/[^/?#\\]*/i.exec(literalOf(template, '\0')) ?? [];
  const origin = written.includes('\0') ? null : URL.parse(written);
  if (!origin || URL.parse(literalOf(template, 'x'))?.origin !== origin.origin || origin.username || origin.password)
    return refuse(
      'invalid_input',
      'a url must begin with http:// or https:// and a plain host',
      'Put values and secrets only in its path or query',
    );
  return checkAddress(origin, allowed) ?? origin;
}

const inUrl: Escape = (value, before) => {
  // A URL takes these as steps to another path, even if they are escaped.
  if (/^\.\.?$/.test(value) && !before.includes('?'))
    throw new ValueError('a value in the path of its url is only dots');
  return encodeURIComponent(value);
};

const inHeader = (value: string): string =>
  value.replace(/\p{Cc}+/gu, ' ').replace(/[^\x20-\x7e]+/gu, encodeURIComponent);

function inJson(): Escape {
  let [read, isInString] = [0, false];
  return (value, before) => {
    for (const [sign] of before.slice(read).matchAll(/\\.|"/g)) if (sign === '"') isInString = !isInString;
    read = before.length;
    if (isInString) return JSON.stringify(value).slice(1, -1);
    return /^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(value) ? value : JSON.stringify(value);
  };
}

export function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapTexts(item, change));
  return value instanceof Object
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapTexts(item, change)]))
    : value;
}

export function secretsOf({ url, headers, body }: StepOf<'call_webhook'>): string[] {
  const names = new Set<string>();
  mapTexts([url, headers, body], (text) => {
    for (const [root, name = ''] of pathsIn(text)) if (root === 'secrets') names.add(name);
    return text;
  });
  return [...names];
}

function bodyOf(body: unknown, headers: Headers, scope: Scope): string {
  const looksLikeJson = typeof body !== 'string' || /^\s*[{[]/.test(literalOf(body, '?'));
  if (looksLikeJson && !headers.has('Content-Type')) headers.set('Content-Type', 'application/json');
  if (typeof body !== 'string') return JSON.stringify(mapTexts(body, (text) => render(text, scope)));
  const type = headers.get('Content-Type')?.toLowerCase() ?? '';
  if (type.includes('urlencoded')) return render(body, scope, (value) => encodeURIComponent(value));
  return render(body, scope, looksLikeJson || type.includes('json') ? inJson() : undefined);
}

export function requestOf(step: StepOf<'call_webhook'>, scope: Scope, idempotencyKey: string): Request {
  const headers = new Headers({ 'Idempotency-Key': idempotencyKey });
  for (const [name, template] of Object.entries(step.headers ?? {}))
    headers.set(name, inHeader(render(template, scope)));
  const body = step.body === undefined ? undefined : bodyOf(step.body, headers, scope);
  return new Request(render(step.url, scope, inUrl), { method: step.method, headers, body, redirect: 'manual' });
}

/** A server may echo what it was sent, and later steps and the trace see its answer. */
export function withoutSecrets(text: string, secrets: string[]): string {
  const forms = secrets.flatMap((secret) => [
    secret,
    encodeURIComponent(secret),
    JSON.stringify(secret).slice(1, -1),
    JSON.stringify(secret).slice(1, -1).replaceAll('/', '\\/'),
    base64nopad.encode(new TextEncoder().encode(secret)),
  ]);
  return forms.reduce((rest, form) => rest.replaceAll(form, '[secret]'), text);
}

export const secretNotFor = (name: string, { host }: URL): Refusal =>
  refuse(
    'forbidden',
    `you have no secret ${quoted(name)} for ${host}`,
    'Store it with "sprout secrets set", naming that host',
  );
