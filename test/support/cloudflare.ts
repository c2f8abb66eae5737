import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { onTestFinished } from 'vitest';

const ACCOUNT = 'a'.repeat(32);
const NO_WORKER = 10_007;

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result });
const error = (status, code, message) =>
  Response.json({ success: false, errors: [{ code, message }], messages: [], result: null }, { status });
const newId = () => crypto.randomUUID().replaceAll('-', '');

/** As much of Cloudflare's API as wrangler uses to deploy one Worker, written from wrangler's source. */
export async function startCloudflare() {
  const account = {
    databases: [],
    namespaces: [],
    queues: [],
    buckets: [],
    domains: [],
    crons: [],
    assets: {},
    secrets: {},
    worker: undefined,
    /** Requests that the stand-in does not know. */
    strays: [],
    /** Requests whose method and path match it are refused. */
    refuses: undefined,
  };

  const isThere = ({ type, database_id, namespace_id, queue_name, bucket_name }) =>
    ({
      d1: account.databases.some(({ uuid }) => uuid === database_id),
      kv_namespace: account.namespaces.some((namespace) => namespace.id === namespace_id),
      queue: account.queues.some((queue) => queue.queue_name === queue_name),
      r2_bucket: account.buckets.some(({ name }) => name === bucket_name),
    })[type] ?? true;

  async function takeUpload(c) {
    const form = await c.req.formData();
    const metadata = JSON.parse(form.get('metadata'));
    const { worker } = account;
    const bindings = metadata.bindings.map((binding) =>
      binding.type === 'inherit' ? worker?.bindings.find(({ name }) => name === binding.name) : binding,
    );
    if (!bindings.every((binding) => binding && isThere(binding)))
      return error(400, 10_021, 'a binding has no resource');
    if (!metadata.keep_bindings?.includes('secret_text')) account.secrets = {};
    account.worker = {
      tag: worker?.tag ?? newId(),
      migrationTag: metadata.migrations?.new_tag ?? worker?.migrationTag,
      version: crypto.randomUUID(),
      bindings,
      modules: [...form].filter(([name]) => name !== 'metadata'),
    };
    const { tag, version } = account.worker;
    return ok({ id: version, tag, deployment_id: version, resources: { script: { etag: newId() } } });
  }

  const ofWorker = (answer) => async (c) =>
    account.worker ? ok(await answer(c)) : error(404, NO_WORKER, 'This Worker does not exist on your account.');
  const script = () => ({
    id: 'sprout-edge',
    tag: account.worker.tag,
    tags: [],
    migration_tag: account.worker.migrationTag,
    last_deployed_from: 'wrangler',
  });
  const adding = (list, made) => async (c) => ok(list[list.push(made(await c.req.json())) - 1]);
  const finding = (list, key, code) => (c) => {
    const found = list.find((each) => [each.name, each[key]].includes(c.req.param('id')));
    return found ? ok(found) : error(404, code, 'not found');
  };

  const app = new Hono()
    .use((c, next) =>
      account.refuses?.test(`${c.req.method} ${c.req.path}`) ? error(400, 1000, 'refused by the test') : next(),
    )
    .notFound((c) => {
      account.strays.push(`${c.req.method} ${c.req.path}`);
      return error(404, 7003, 'no such route');
    });
  const api = app.basePath(`/client/v4/accounts/${ACCOUNT}`);
  api
    .get('/d1/database', () => ok(account.databases))
    .get('/d1/database/:id', finding(account.databases, 'uuid', 7404))
    .post(
      '/d1/database',
      adding(account.databases, ({ name }) => ({ name, uuid: crypto.randomUUID() })),
    )
    .get('/storage/kv/namespaces', () => ok(account.namespaces))
    .post(
      '/storage/kv/namespaces',
      adding(account.namespaces, ({ title }) => ({ title, id: newId() })),
    )
    .get('/r2/buckets', () => ok({ buckets: account.buckets }))
    .get('/r2/buckets/:id', finding(account.buckets, 'name', 10_006))
    .post(
      '/r2/buckets',
      adding(account.buckets, ({ name }) => ({ name })),
    )
    .get('/queues', (c) =>
      ok(account.queues.filter(({ queue_name }) => c.req.queries('name')?.includes(queue_name) ?? true)),
    )
    .post(
      '/queues',
      adding(account.queues, ({ queue_name }) => ({ queue_name, queue_id: newId(), consumers: [], producers: [] })),
    )
    .on(['POST', 'PUT'], '/queues/:id/consumers/:consumer?', async (c) => {
      const consumer = { ...(await c.req.json()), script: 'sprout-edge', consumer_id: newId() };
      account.queues.find(({ queue_id }) => queue_id === c.req.param('id')).consumers = [consumer];
      return ok(consumer);
    })
    .get(
      '/workers/workers/sprout-edge',
      ofWorker(() => ({ id: account.worker.tag, subdomain: { enabled: true } })),
    )
    .get('/workers/subdomain', () => ok({ subdomain: 'team' }))
    .get('/workers/scripts', () => ok(account.worker ? [script()] : []))
    .get(
      '/workers/services/sprout-edge',
      ofWorker(() => ({ default_environment: { environment: 'production', script: script() } })),
    );
  api
    .basePath('/workers/scripts/sprout-edge')
    .put('/', takeUpload)
    .post('/versions', takeUpload)
    .get(
      '/deployments',
      ofWorker(() => ({ deployments: [] })),
    )
    .post(
      '/deployments',
      ofWorker(() => ({ id: newId() })),
    )
    .get(
      '/settings',
      // An upload names a database by `database_id`, and wrangler reads it back as `id`.
      ofWorker(() => ({
        bindings: account.worker.bindings.map((binding) => ({ ...binding, id: binding.database_id })),
      })),
    )
    .patch(
      '/script-settings',
      ofWorker(() => ({})),
    )
    .post(
      '/subdomain',
      ofWorker((c) => c.req.json()),
    )
    .put(
      '/schedules',
      ofWorker(async (c) => {
        account.crons = await c.req.json();
        return { schedules: account.crons };
      }),
    )
    .post(
      '/domains/changeset',
      ofWorker(() => ({ added: [], removed: [], updated: [], conflicting: [] })),
    )
    .put(
      '/domains/records',
      ofWorker(async (c) => (account.domains = (await c.req.json()).origins)),
    )
    .post('/assets-upload-session', async (c) => {
      account.assets = (await c.req.json()).manifest;
      return ok({ jwt: 'nothing-to-upload', buckets: [] });
    })
    .get(
      '/secrets',
      ofWorker(() => Object.keys(account.secrets).map((name) => ({ name, type: 'secret_text' }))),
    )
    .patch(
      '/secrets-bulk',
      ofWorker(async (c) => {
        for (const [name, { text }] of Object.entries((await c.req.json()).secrets)) account.secrets[name] = text;
        return {};
      }),
    );

  const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false });
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return Object.assign(account, {
    env: {
      CLOUDFLARE_API_BASE_URL: `http://127.0.0.1:${server.address().port}/client/v4`,
      CLOUDFLARE_API_TOKEN: 'a-token-of-the-stand-in',
      CLOUDFLARE_ACCOUNT_ID: ACCOUNT,
    },
  });
}
