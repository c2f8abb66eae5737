// Preloaded into a process and its children. It ends one that dials anything but 127.0.0.1, before it does.
import { appendFileSync } from 'node:fs';
import { Socket } from 'node:net';

const { connect } = Socket.prototype;

Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { host, path } = typeof first === 'object' ? first : { host: second };
  if (path || host === '127.0.0.1') return connect.apply(this, args);
  appendFileSync(process.env.DIALLED_ELSEWHERE, `${host}\n`);
  process.exit(1);
};
