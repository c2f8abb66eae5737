export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

/** The part of a `Response` that a call reads. */
export interface Incoming {
  status: number;
  headers: { get(name: string): string | null };
  text(): Promise<string>;
}

/** Sends one request, and follows no redirect. */
export type Transport = (url: string, request: Outgoing) => Promise<Incoming>;

export const byFetch: Transport = (url, request) => fetch(url, { ...request, redirect: 'manual' });
