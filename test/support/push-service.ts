import { execFileSync } from 'node:child_process';
import { createECDH, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import ece from 'http_ece';
import { afterAll } from 'vitest';
import { scratchFolder } from './processes.ts';

const servers = [];

afterAll(() => {
  for (const server of servers.splice(0)) server.close().closeAllConnections();
});

/** A push service on loopback, with the browsers' keys, so that it can read what it is sent (RFC 8291). */
export async function startPushService() {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratchFolder(), name));
  const request = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext subjectAltName=DNS:localhost';
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const devices = [];
  const server = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, async (incoming, response) => {
    const device = devices[incoming.url.slice(1)];
    const payload = JSON.parse(ece.decrypt(await buffer(incoming), { version: 'aes128gcm', ...device.secrets }));
    device.received.push({ ...payload, headers: incoming.headers });
    response.writeHead(device.statuses.shift() ?? 201).end();
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `localhost:${server.address().port}`;
  return {
    origin: `https://${host}`,
    env: { SPROUT_PRIVATE_HOSTS: host, NODE_EXTRA_CA_CERTS: cert },
    /** It answers with these statuses first. */
    newDevice(...statuses) {
      const secrets = { privateKey: createECDH('prime256v1'), authSecret: randomBytes(16) };
      const keys = {
        p256dh: secrets.privateKey.generateKeys('base64url'),
        auth: secrets.authSecret.toString('base64url'),
      };
      const received = [];
      const subscription = { endpoint: `https://${host}/${devices.length}`, keys };
      devices.push({
        secrets,
        statuses,
        received,
        subscription,
        bodies: () => received.map(({ body }) => body).sort(),
      });
      return devices.at(-1);
    },
  };
}
