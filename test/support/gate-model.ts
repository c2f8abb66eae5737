import { call } from './provider.ts';

const CAPITALS = {
  Portugal: 'Lisbon',
  France: 'Paris',
  Japan: 'Tokyo',
  Peru: 'Lima',
  Kenya: 'Nairobi',
  Norway: 'Oslo',
  Chile: 'Santiago',
};

const placesIn = (text) => Object.keys(CAPITALS).filter((place) => text.includes(place));
const script = (body) => call('run_script', { source: `export default async (input, ctx) => ${body}` });
const plan = (status) => ['plan', { steps: ['Topic', 'Canvas', 'Purpose'].map((content) => ({ content, status })) }];
const LEGS = { type: 'object', required: ['legs'], properties: { legs: { type: 'integer' } } };

/** Does what the gates ask, as a good model would. It knows only what each request shows it. */
export function gateModel({ system, all, last, results, names }) {
  const asked = last.split(/asks you.*\n/).at(-1);
  const [, channel_id] = /channel_id ([\w-]+)/.exec(all);
  const returned = [...last.matchAll(/^Mail from .*\n(.*)/gm)].map(([, body]) => body);
  if (returned.length > 0) return returned.sort().join(', ');
  if (results.length > 0) return results.includes('Open steps: 3') ? { calls: [plan('done')] } : 'Done';
  if (names.includes('return_result')) return call('return_result', { legs: 8 });
  if (asked.includes('Write and run one script'))
    return script(
      `ctx.parallel(${JSON.stringify(placesIn(asked))}.map((place) => () => ctx.delegate({ brief: place })))`,
    );
  if (asked.includes('typed result')) return call('delegate', { brief: 'Legs of a spider?', output: LEGS });
  if (asked.includes('child run')) return { calls: placesIn(asked).map((brief) => ['delegate', { brief }]) };
  if (asked.includes('greeting')) return script("({ greeting: 'hello' })");
  if (asked.includes('whoami'))
    return script("(await ctx.call('whoami', {}, { description: 'Checking who I am' })).name");
  if (asked.includes('our launch'))
    return { calls: [plan('running'), ['set_channel_topic', { channel_id, topic: 'Launch' }]] };
  if (asked.startsWith('Remember')) return call('write_memory', { path: 'train.md', content: asked.split(': ')[1] });
  if (asked.startsWith('From your memory')) return /train.md: (.*)/.exec(system)[1];
  if (asked.startsWith('What is my project')) return /is called (\w+)/.exec(all)[1];
  return asked.includes('17 times 3')
    ? '51'
    : placesIn(asked)
        .map((place) => CAPITALS[place])
        .join(', ') || 'Hello';
}
