import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

/** A network between a program and the relay, which the test can break. */
export async function startProxy(relayUrl) {
  const sockets = new Set();
  let [isCut, trap] = [false, undefined];
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(Number(new URL(relayUrl).port), '127.0.0.1');
    near.on('data', (bytes) => {
      if (!trap?.request.test(bytes.toString('latin1'))) return;
      far.unpipe(near).once('data', trap.resolve).resume();
    });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on('error', () => {}).on('close', () => to.destroy());
      from.pipe(to);
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    cut();
    server.close();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    cut,
    mend: () => {
      isCut = false;
    },
    /** Resolves when the relay has answered such a request. The program never hears that answer. */
    swallowAnswerTo: (request) =>
      new Promise((resolve) => {
        trap = { request, resolve };
      }),
  };
}
