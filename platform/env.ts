/** Names a pending wake in a channel's log, effects that are pending in D1, or objects that may have work. */
export type WakeMessage =
  { channelId: string; seq: number } | { effectIds: string[] } | { runners: string[] } | { agents: string[] };

export const DEAD_LETTER_QUEUE = 'sprout-runs-dead';

export interface Env {
  GATEWAY: DurableObjectNamespace;
  RUNNER: DurableObjectNamespace;
  AGENT: DurableObjectNamespace;
  CHANNEL: DurableObjectNamespace;
  WORKSPACE: DurableObjectNamespace;
  INDEX: DurableObjectNamespace;
  DB: D1Database;
  OAUTH_KV: KVNamespace;
  ASSETS: Fetcher;
  /** Only the `files` environment binds it. */
  FILES?: R2Bucket;
  /** Only `npm start` binds it, where `fetch` cannot reach private addresses. */
  PRIVATE_NETWORK?: Fetcher;
  RUNS: Queue<WakeMessage>;
  BUILD: WorkerVersionMetadata;
  SPROUT_OWNER?: string;
  SPROUT_RELAY_KEY?: string;
  /** The id of the archive that `sprout import` restores here. */
  SPROUT_IMPORT?: string;
  SPROUT_MEMBERSHIP?: string;
  SPROUT_RATE_LIMITS?: string;
  SPROUT_RATE_MESSAGES?: string;
  SPROUT_RATE_SIGNALS?: string;
  SPROUT_RATE_CALLS?: string;
  SPROUT_HOSTS?: string;
  SPROUT_PRIVATE_HOSTS?: string;
  SPROUT_GATEWAYS?: string;
  SPROUT_INDEXES?: string;
  SPROUT_SEARXNG_URL?: string;
  SPROUT_CRAWLER_URL?: string;
  SPROUT_CRAWLER_TOKEN?: string;
}
