import { nowSeconds, sign } from '../../protocol/event.ts';

export function signed(key, kind, tags = [], content = '', createdAt = nowSeconds()) {
  return sign({ kind, tags, content }, key, createdAt);
}

export const message = (key, channelId, content, ...tags) => signed(key, 9, [['h', channelId], ...tags], content);

/** Keeps every frame that a socket receives. It works on Node's sockets and on workerd's. */
export class Frames {
  frames = [];
  #taken = new Set();
  #waiters = new Set();

  constructor(socket) {
    this.socket = socket;
    this.closed = new Promise((resolve) => socket.addEventListener('close', ({ code }) => resolve(code)));
    socket.addEventListener('message', ({ data }) => {
      this.frames.push(JSON.parse(data));
      for (const look of this.#waiters) look();
    });
  }

  send(frame) {
    this.socket.send(typeof frame === 'string' ? frame : JSON.stringify(frame));
  }

  /** The first frame that fits and has not been taken yet. */
  take(fits) {
    return new Promise((resolve, reject) => {
      let seen = 0;
      const look = () => {
        const frame = this.frames.slice(seen).find((each) => !this.#taken.has(each) && fits(each));
        seen = this.frames.length;
        if (!frame) return;
        this.#taken.add(frame);
        this.#waiters.delete(look);
        resolve(frame);
      };
      this.#waiters.add(look);
      this.closed.then((code) => reject(new Error(`the socket closed with ${code}`)));
      look();
    });
  }
}

/** A NIP-01 client that hides nothing, unlike the libraries, which drop duplicates and mismatches. */
export class NostrSocket extends Frames {
  #serial = 0;

  static async connect(url, key) {
    const client = new NostrSocket(new WebSocket(url.replace('http', 'ws')));
    return client.greet(url, key);
  }

  async greet(url, key) {
    this.url = url;
    [, this.challenge] = await this.take(([type]) => type === 'AUTH');
    const { ok, reason } = key ? await this.authenticate(key) : { ok: true };
    if (!ok) throw new Error(reason);
    return this;
  }

  authenticate(key, { relay = this.url, challenge = this.challenge, createdAt } = {}) {
    const tags = [
      ['relay', relay],
      ['challenge', challenge],
    ];
    return this.publish(signed(key, 22242, tags, '', createdAt), 'AUTH');
  }

  async publish(event, type = 'EVENT') {
    this.send([type, event]);
    const [, , ok, reason] = await this.take(([answer, id]) => answer === 'OK' && id === event.id);
    return { ok, reason };
  }

  /** Opens a subscription, and waits for its EOSE or CLOSED. */
  async subscribe(filters, id = `sub-${++this.#serial}`) {
    const from = this.frames.length;
    this.send(['REQ', id, ...[filters].flat()]);
    const end = await this.take(([type, subscription]) => ['EOSE', 'CLOSED'].includes(type) && subscription === id);
    const events = (start, stop) =>
      this.frames
        .slice(start, stop)
        .flatMap(([type, subscription, event]) => (type === 'EVENT' && subscription === id ? event : []));
    const at = this.frames.indexOf(end);
    return {
      id,
      refusal: end[0] === 'CLOSED' ? end[2] : undefined,
      stored: events(from, at),
      live: () => events(at),
      receives: (eventId) =>
        this.take(([type, subscription, event]) => type === 'EVENT' && subscription === id && event.id === eventId),
    };
  }

  /** NIP-45's count, or the reason for refusing it. */
  async count(filters) {
    const id = `count-${++this.#serial}`;
    this.send(['COUNT', id, ...[filters].flat()]);
    const [, , answer] = await this.take(([, subscription]) => subscription === id);
    return answer.count ?? answer;
  }

  async query(filters) {
    const { id, refusal, stored } = await this.subscribe(filters);
    this.send(['CLOSE', id]);
    if (refusal) throw new Error(refusal);
    return stored;
  }
}

/** One socket for each member, opened when it is first needed. */
export function socketOf(member) {
  member.connecting ??= NostrSocket.connect(member.url, member.key);
  return member.connecting;
}
