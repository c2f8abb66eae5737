import { closest, distance } from 'fastest-levenshtein';
import { gistOf } from '../../protocol/gist.ts';
import { quoted } from '../../protocol/refusal.ts';
import { NotACondition, parseCondition, variablesOf } from './conditions.ts';
import {
  type Definition,
  isAboutMessage,
  isEventTrigger,
  type Mistake,
  OUTPUTS,
  type Step,
  type Trigger,
  type TriggerOn,
} from './definition.ts';
import { nextDue, SCHEDULE_FORMS } from './schedule.ts';
import { BLANK_EVENT, EVENT_FIELDS, RUN_FIELDS } from './scope.ts';
import { pathsIn } from './templates.ts';

// What a definition of the right shape can still get wrong.

const TEMPLATES = new Set([
  'text',
  'to',
  'emoji',
  'topic',
  'url',
  'headers',
  'body',
  'from',
  'message',
  'prompt',
  'run_id',
]);

export function suggestion(given: string, choices: string[]): string {
  const nearest = closest(given.slice(0, 100), choices);
  return distance(given.slice(0, 100), nearest) <= 3 ? `Did you mean ${nearest}` : `Use one of ${choices.join(', ')}`;
}

/** `work` throws or gives what is wrong. */
function at(path: PropertyKey[], hint: string, work: () => Omit<Mistake, 'path'> | undefined): Mistake[] {
  try {
    const fault = work();
    return fault ? [{ path, ...fault }] : [];
  } catch (error) {
    return [{ path, hint, message: gistOf(error).replace(/, line:.*|\.$/, '') }];
  }
}

function unknownName(
  paths: string[][],
  trigger: Trigger,
  earlier: Step[],
  place: 'condition' | 'template' | 'request',
): Omit<Mistake, 'path'> | undefined {
  const known = [
    ...[...EVENT_FIELDS, ...(trigger.on === 'run_completed' ? RUN_FIELDS : [])].map((field) => `trigger.${field}`),
    ...earlier.flatMap(({ id, action }) => OUTPUTS[action].map((field) => `steps.${id}.output.${field}`)),
  ];
  const isKnown = (name: string): boolean =>
    known.some((each) => name === each || (place === 'condition' && name === each.replaceAll('.', '_'))) ||
    (!isEventTrigger(trigger) &&
      trigger.on !== 'run_completed' &&
      (place === 'condition' ? /^trigger[._][^.]+$/ : /^trigger\.[^.]+$/).test(name)) ||
    (place === 'request' && /^secrets\.[^.]+$/.test(name));
  const name = paths.map((path) => path.join('.')).find((each) => !isKnown(each));
  if (name === undefined) return undefined;
  const hint = name.startsWith('secrets')
    ? "Only a call_webhook's url, headers and body can name a secret"
    : suggestion(name, known);
  return { message: `${quoted(name)} names nothing here`, hint };
}

function* textsIn(value: unknown, path: PropertyKey[]): Generator<[PropertyKey[], string]> {
  if (typeof value === 'string') yield [path, value];
  else if (value instanceof Object)
    for (const [key, item] of Object.entries(value)) yield* textsIn(item, [...path, key]);
}

const CONDITION_HINT = 'Write it like str_contains(trigger_text, "help") && trigger_author != ""';

function checkStep(step: Step, number: number, { trigger, steps }: Definition): Mistake[] {
  const [path, earlier] = [['steps', number], steps.slice(0, number)];
  const texts = Object.entries(step).flatMap(([field, value]) =>
    TEMPLATES.has(field) ? [...textsIn(value, [...path, field])] : [],
  );
  const needsMessage = step.action === 'add_reaction' || ('in_thread' in step && step.in_thread);
  const faults: [boolean | undefined, string, string, string][] = [
    [earlier.some(({ id }) => id === step.id), 'id', 'an earlier step has this id', 'Give each step its own'],
    [
      needsMessage && !isAboutMessage(trigger),
      'action',
      'this step needs the message that triggered the run',
      'Use a trigger on messages or reactions',
    ],
    ['channel' in step && 'channel_id' in step, 'channel', 'channel and channel_id are the same key', 'Leave one out'],
    [
      'in_thread' in step && step.in_thread && Boolean(step.channel ?? step.channel_id),
      'in_thread',
      "a reply goes to the message's own channel",
      'Leave out channel_id',
    ],
    ['body' in step && step.method === 'GET', 'body', 'a GET has no body', 'Put its values in the url'],
  ];
  return [
    ...faults.flatMap(([holds, field, message, hint]) => (holds ? { path: [...path, field], message, hint } : [])),
    ...at([...path, 'if'], CONDITION_HINT, () =>
      step.if ? unknownName(parseCondition(step.if).paths, trigger, earlier, 'condition') : undefined,
    ),
    ...texts.flatMap(([place, text]) =>
      at(place, 'Write a value like {{trigger.text | truncate: 80}}', () =>
        unknownName(pathsIn(text), trigger, earlier, step.action === 'call_webhook' ? 'request' : 'template'),
      ),
    ),
  ];
}

const SCHEDULE_HINT = 'Write it like cron: "30 9 * * 1-5" or weekly: mon-fri 09:30';

function checkSchedule(schedule: TriggerOn<'schedule'>): Omit<Mistake, 'path'> | undefined {
  if (SCHEDULE_FORMS.filter((form) => schedule[form] !== undefined).length !== 1)
    return { message: `a schedule needs one of ${SCHEDULE_FORMS.join(', ')}`, hint: 'Give exactly one' };
  if (nextDue(schedule, Date.now(), Date.now()) === undefined)
    return { message: 'this schedule is never due', hint: schedule.at ? 'Name a time to come' : 'Check its days' };
  const fields = schedule.cron?.trim().split(/\s+/) ?? [];
  return fields.length > 5 && !/^\d+$/.test(fields[0] ?? '')
    ? { message: 'a schedule is due at most once a minute', hint: 'Leave out the seconds' }
    : undefined;
}

export function checkTrigger(trigger: Trigger): Mistake[] {
  const timeZone = 'timezone' in trigger ? trigger.timezone : undefined;
  const [unknownZone] = at(
    ['trigger', 'timezone'],
    'Name one like Europe/Berlin',
    () => void new Intl.DateTimeFormat('en', { timeZone }),
  );
  if (unknownZone) return [unknownZone];
  if (trigger.on === 'schedule')
    return at(
      ['trigger', SCHEDULE_FORMS.find((form) => trigger[form]) ?? 'cron'],
      trigger.at ? 'Name a date that exists' : SCHEDULE_HINT,
      () => checkSchedule(trigger),
    );
  const filter = 'filter' in trigger ? trigger.filter : undefined;
  return at(['trigger', 'filter'], CONDITION_HINT, () => {
    if (filter === undefined) return undefined;
    const { paths, holds } = parseCondition(filter);
    const unknown = unknownName(paths, trigger, [], 'condition');
    try {
      holds(variablesOf({ trigger: BLANK_EVENT, steps: {} }));
    } catch (error) {
      // Any other fault may be one of this sample alone.
      if (error instanceof NotACondition) throw error;
    }
    return unknown;
  });
}

export const mistakesIn = (definition: Definition): Mistake[] => [
  ...checkTrigger(definition.trigger),
  ...definition.steps.flatMap((step, number) => checkStep(step, number, definition)),
];
