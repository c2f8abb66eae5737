// What a relay holds and what a filter means, written down as plainly as they can be. It shares no code with the relay.

const MESSAGES = [9, 40002];
const FIELDS = { ids: 'id', authors: 'pubkey', kinds: 'kind' };

export const tagOf = (event, name) => event.tags.find((tag) => tag[0] === name)?.[1];
const isGroupRecord = ({ kind }) => kind >= 39000 && kind <= 39002;
const newestFirst = ({ event: one }, { event: other }) =>
  other.created_at - one.created_at || (one.id < other.id ? -1 : 1);

/** For texts of plain words. */
function hasWords(search, text) {
  const words = text?.toLowerCase().split(' ') ?? [];
  return search
    .split(' ')
    .every((term) => words.some((word) => (term.endsWith('*') ? word.startsWith(term.slice(0, -1)) : word === term)));
}

function fits(filter, { event, channel, text }) {
  return Object.entries(filter).every(([field, wanted]) => {
    if (field === '#h') return wanted.includes(channel) && !isGroupRecord(event);
    if (field[0] === '#') return event.tags.some(([name, value]) => name === field[1] && wanted.includes(value));
    if (field === 'since') return event.created_at >= wanted;
    if (field === 'until') return event.created_at <= wanted;
    if (field === 'before_id') return event.created_at < filter.until || event.id > wanted;
    if (field === 'search') return hasWords(wanted, text);
    return field === 'limit' || wanted.includes(event[FIELDS[field]]);
  });
}

/** A workspace as one reader sees it. */
export class FilterModel {
  #reader;
  #hidden;
  #held = [];
  #arrived = [];

  constructor(reader, hiddenChannel) {
    this.#reader = reader;
    this.#hidden = hiddenChannel;
  }

  /** `channel` is undefined for an event of the workspace. */
  add(event, channel) {
    const about = tagOf(event, 'e');
    const drop = (isGone) => {
      this.#held = this.#held.filter((entry) => !isGone(entry.event));
    };
    if (event.kind === 5)
      drop((old) => old.id === about || ([7, 40003].includes(old.kind) && tagOf(old, 'e') === about));
    if (event.kind === 40003) {
      drop((old) => old.kind === 40003 && tagOf(old, 'e') === about);
      for (const entry of this.#held) if (entry.event.id === about) entry.text = event.content;
    }
    if (isGroupRecord(event) || event.kind === 30078) {
      drop((old) => old.kind === event.kind && old.pubkey === event.pubkey && tagOf(old, 'd') === tagOf(event, 'd'));
    }
    const audience =
      { 1059: tagOf(event, 'p'), 44100: tagOf(event, 'p'), 30078: event.pubkey }[event.kind] ?? this.#reader;
    if (channel === this.#hidden || audience !== this.#reader) return;
    const entry = { event, channel, text: MESSAGES.includes(event.kind) ? event.content : undefined };
    this.#held.push(entry);
    this.#arrived.push({ ...entry });
  }

  /** What came before now is not live. */
  subscribe() {
    this.#arrived = [];
  }

  refuses(filters) {
    return filters.every((filter) => filter['#h']?.join() === this.#hidden);
  }

  stored(filters) {
    const all = this.#held.toSorted(newestFirst);
    const found = filters.flatMap((filter) => all.filter((entry) => fits(filter, entry)).slice(0, filter.limit));
    return all.filter((entry) => found.includes(entry)).map(({ event }) => event);
  }

  count(filters) {
    return this.#held.filter((entry) => filters.some((filter) => fits(filter, entry))).length;
  }

  live(filters) {
    return this.#arrived.filter((entry) => filters.some((filter) => fits(filter, entry))).map(({ event }) => event);
  }
}
