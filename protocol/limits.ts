const KiB = 1024;
const MiB = 1024 * KiB;

interface Limit {
  value: number;
  meaning: string;
}

/** Every size, count and time that the relay enforces. The docs and NIP-11 are generated from this table. */
export const LIMIT_TABLE = {
  contentBytes: { value: 256 * KiB, meaning: "An event's content, in UTF-8 bytes" },
  eventBytes: { value: 512 * KiB, meaning: 'A whole event as JSON, in UTF-8 bytes' },
  requestBytes: { value: MiB, meaning: 'An HTTP body or a WebSocket frame' },
  tagsPerEvent: { value: 500, meaning: 'Tags on one event' },
  tagValueLength: { value: 4096, meaning: 'Characters in one value of a tag' },
  eventClockSeconds: { value: 900, meaning: "Distance of an event's `created_at` from the relay's clock" },
  giftWrapAgeSeconds: { value: 3 * 86_400, meaning: 'Age of a gift wrap, which NIP-59 backdates' },
  authClockSeconds: { value: 60, meaning: 'The same for NIP-42 and NIP-98 events' },
  eventsInFlight: { value: 2000, meaning: 'Frames on one socket that wait for their answer' },
  bytesInFlight: { value: 16 * MiB, meaning: 'Their size together' },
  gatewayEventsInFlight: { value: 20_000, meaning: "Such frames on all of a gateway's sockets" },
  gatewayBytesInFlight: {
    value: 32 * MiB,
    meaning: 'Their size together, and again what its sockets have not read when a large page is due',
  },
  unreadBytes: {
    value: 20 * MiB,
    meaning: 'What a socket may leave unread before it is closed. Past one page, a `REQ` is refused',
  },
  stalledBytes: { value: 256 * KiB, meaning: 'The same for a socket that has stalled' },
  stalledSeconds: { value: 30, meaning: 'Time without reading after which a socket has stalled' },
  subscriptionsPerSocket: { value: 1024, meaning: 'Open subscriptions on one socket' },
  subscriptionIdLength: { value: 256, meaning: "Characters in a subscription's id" },
  filtersPerRequest: { value: 10, meaning: 'Filters in one `REQ`' },
  valuesPerFilterField: { value: 2000, meaning: 'Values in one list of a filter' },
  defaultStoredEvents: { value: 1000, meaning: 'Stored events returned for a filter without `limit`' },
  storedEvents: { value: 5000, meaning: 'Stored events returned for one filter; a larger `limit` is lowered' },
  countedEvents: { value: 100_000, meaning: 'Events at which a `COUNT` stops, and says that it is approximate' },
  pageBytes: { value: 8 * MiB, meaning: 'Size at which a page or the stored events of a `REQ` end early' },
  pageItems: { value: 500, meaning: 'Items in one page of a list' },
  handleLength: { value: 40, meaning: 'Characters in a handle' },
  channelNameLength: { value: 100, meaning: "Characters in a channel's name" },
  descriptionLength: { value: 2000, meaning: "Characters in a channel's description, topic or purpose" },
  displayNameLength: { value: 200, meaning: 'Characters in a display name' },
  profileTextLength: { value: 4000, meaning: "Characters in a profile's `about` or picture URL" },
  idempotencyKeyLength: { value: 200, meaning: 'Characters in an idempotency key' },
  retentionDays: { value: 36_500, meaning: "A channel's retention, in days" },
  membersPerChannel: { value: 10_000, meaning: 'Members of one channel' },
  membersPerAddition: { value: 200, meaning: 'Members added by one event' },
  dmParticipants: { value: 9, meaning: 'Participants of one DM' },
  identitiesPerLookup: { value: 200, meaning: 'Identities in one lookup of profiles or presence' },
  emojiLength: { value: 64, meaning: 'Characters in a reaction' },
  reactionsPerMessage: { value: 5000, meaning: 'Reactions to one message' },
  pinsPerChannel: { value: 200, meaning: 'Pinned messages in one channel' },
  unreadCount: { value: 100, meaning: 'Number at which an unread or mention count stops' },
  unreadWindow: { value: 2000, meaning: "A channel's latest events, among which unread messages are counted" },
  presenceSeconds: { value: 90, meaning: 'Life of a presence status that is not sent again' },
  searchLength: { value: 1000, meaning: 'Characters in a search' },
  searchWindow: { value: 200, meaning: 'Matches that are ranked together, newest first; older ones follow them' },
  fileBytes: { value: 50 * MiB, meaning: 'An attachment' },
  smallFileBytes: { value: MiB, meaning: 'An attachment on a relay without R2' },
  fileNameLength: { value: 255, meaning: "Characters in an attachment's name" },
  filePartBytes: { value: 4 * MiB, meaning: 'Part of an attachment that one `read_attachment` gives' },
  filesPerMessage: { value: 20, meaning: 'Attachments on one message' },
  inviteDays: { value: 90, meaning: 'Life of an invite, in days' },
  inviteUses: { value: 10_000, meaning: 'Uses of one invite' },
  registrationsPerDay: { value: 300, meaning: 'OAuth clients that may register in one UTC day' },
  registrationBytes: { value: 5 * KiB, meaning: "An OAuth client's registration" },
  accessTokenSeconds: { value: 3600, meaning: 'Life of an OAuth access token' },
  idleGrantDays: { value: 30, meaning: 'Days after which an OAuth grant that is not refreshed ends' },
  mentionsPerMessage: { value: 50, meaning: 'Identities mentioned by one message' },
  threadDepth: { value: 100, meaning: 'Replies to replies, counted from the root' },
  promptMessages: { value: 50, meaning: "Earlier messages of the thread in an agent's prompt" },
  promptBytes: { value: 256 * KiB, meaning: 'Size at which those messages end early' },
  asksPerRun: { value: 50, meaning: 'Waiting asks that go into one run; their texts stay within `promptBytes`' },
  runAttempts: { value: 3, meaning: 'Attempts at a run that may go wrong before it fails' },
  parallelTurns: { value: 32, meaning: 'Turns that one harness runs at once' },
  pauseSeconds: { value: 8 * 86_400, meaning: "An agent's pause for its provider's quota, before it tries again" },
  permissionSeconds: { value: 86_400, meaning: "Longest wait for an owner's permission that a harness may set" },
  stepsPerAttempt: { value: 2000, meaning: 'Texts, tool calls and plans that a transcript keeps of one attempt' },
  stepTextLength: { value: 32 * KiB, meaning: 'Characters in one step of text; longer text goes on in the next' },
  toolNameLength: { value: 100, meaning: "Characters in a tool's name" },
  toolDetailLength: { value: 8 * KiB, meaning: "Characters kept of a tool call's title, input or output" },
  planEntries: { value: 50, meaning: 'Entries kept of a plan' },
  personaLength: { value: 32 * KiB, meaning: "Characters in an agent's persona" },
  allowlistEntries: { value: 500, meaning: "Identities on an agent's allowlist" },
  offerSeconds: { value: 10, meaning: 'Time that a harness has to confirm an offer' },
  leaseSeconds: { value: 60, meaning: 'Life of a lease that its harness does not renew' },
  leaseGraceSeconds: { value: 5, meaning: "Life of a lease after its harness's socket closed" },
  mentionsInARow: { value: 12, meaning: 'Mentions in a row, in a chain that no person joins' },
  runsPerRoot: { value: 100, meaning: 'Runs caused by one root; each further turn of a run counts as one' },
  selfStartedRunsPerHour: { value: 120, meaning: 'Runs an hour, over all the roots that one agent starts by itself' },
  mailBytes: { value: 64 * KiB, meaning: "The body of an agent's mail, or a task's result" },
  subjectLength: { value: 200, meaning: "Characters in a mail's subject" },
  schemaBytes: { value: 16 * KiB, meaning: "A task's `output_schema`, as JSON" },
  openTasks: { value: 3, meaning: 'Open tasks under one assigned task, or of one agent outside any task' },
  taskHops: { value: 4, meaning: 'Tasks in one line of delegation' },
  repliesPerTask: { value: 6, meaning: 'Replies in one task, both ways together' },
  taskReminders: { value: 3, meaning: 'Reminders of a result that is owed, before the task is cancelled' },
  defaultDeadlineHours: { value: 24, meaning: 'Hours for which a task or a question is waited for, by default' },
  deadlineHours: { value: 168, meaning: 'The same at most; the least is one second' },
  stackDepth: { value: 8, meaning: "Items on one of an inbox's stacks" },
  inboxItems: { value: 50, meaning: 'Items in one `check_inbox`' },
  inboxBodyLength: { value: 8000, meaning: 'Characters of each body there; `read_inbox_item` gives them all' },
  inboxWaitSeconds: { value: 50, meaning: 'Longest wait of one `check_inbox`' },
  inboxHistory: { value: 20_000, meaning: "An agent's latest items, of which ended ones and notes are remembered" },
  notesPerTurn: { value: 20, meaning: 'Notes shown with one turn; the rest come with the next' },
  workflowBytes: { value: 64 * KiB, meaning: "A workflow's YAML" },
  workflowSteps: { value: 100, meaning: 'Steps of one workflow' },
  workflowsPerChannel: {
    value: 500,
    meaning: 'Workflows and triggers that listen to one channel, or belong to it and listen to none',
  },
  runningWorkflows: {
    value: 32,
    meaning: 'Workflows and scripts at work at once; more are queued, and one that waits does not count',
  },
  triggersInARow: { value: 8, meaning: 'Triggers that fire one another in a chain' },
  conditionLength: { value: 4096, meaning: "Characters in a workflow's `filter` or `if`" },
  waitSeconds: { value: 30 * 86_400, meaning: 'A delay, time-out or interval of a workflow or a script' },
  catchUpSeconds: { value: 3600, meaning: 'Age of the oldest due time that a schedule catches up on' },
  webhookSeconds: { value: 10, meaning: 'Time for a `call_webhook`, by default' },
  longestWebhookSeconds: { value: 60, meaning: 'The same at most' },
  webhookResponseBytes: { value: 512 * KiB, meaning: 'The response to a `call_webhook`' },
  traceTextLength: { value: 2000, meaning: "Characters of each output in a run's trace; later steps get it whole" },
  scriptBytes: { value: 256 * KiB, meaning: "A script's source" },
  scriptValueBytes: { value: 256 * KiB, meaning: "A script's input or result, or a signal's payload, as JSON" },
  scriptMemoryBytes: { value: 32 * MiB, meaning: "A script's memory, with that of its interpreter" },
  scriptFuel: { value: 5000, meaning: "A script's work between two effects, in units of 10,000 calls and jumps" },
  scriptFuelInAll: { value: 25_000, meaning: 'The same over its whole run' },
  scriptSeconds: { value: 5, meaning: "A script's computing between two effects, where the runtime's clock shows it" },
  journalEntries: { value: 5000, meaning: "Effects of one script's run" },
  journalBytes: { value: 8 * MiB, meaning: 'Their inputs and results together' },
  effectBytes: { value: MiB, meaning: 'The input or the result of one of them' },
  openEffects: { value: 100, meaning: 'Effects of one script that are under way at once; the rest wait their turn' },
  pendingSignals: {
    value: 100,
    meaning: 'Signals of one name that a script has not waited for yet; ten times as many in all',
  },
  childRuns: {
    value: 10,
    meaning: 'Awaited children of one run in all, and again children that it leaves to themselves',
  },
  childDepth: { value: 3, meaning: 'Generations of children below a run' },
  resultRetries: { value: 3, meaning: "Times that a child's result goes back because it does not fit its schema" },
  stepsPerTurn: { value: 200, meaning: 'Model calls in one turn of the built-in agent' },
  continuations: {
    value: 3,
    meaning: 'Times that it is sent back to open steps or a missing result, and again by `_Stop`',
  },
  shownResultLength: { value: 32 * KiB, meaning: "Characters of a tool's result that its model sees at once" },
  keptResultLength: { value: MiB, meaning: 'Characters of it that are kept for `read_result`' },
  memoryFiles: { value: 500, meaning: "Files in one agent's memory" },
  memoryFileBytes: { value: 256 * KiB, meaning: 'One of those files' },
  memoryBytes: { value: 8 * MiB, meaning: 'All of them together' },
  memoryIndexLength: { value: 2 * KiB, meaning: 'Characters of their index in a prompt' },
  webPageBytes: { value: 2 * MiB, meaning: 'A page that `read_web` fetches, or a response to `fetch` in `execute`' },
  webSeconds: { value: 15, meaning: 'Time for one of those; the browser of Crawl4AI has three times as long' },
  executeSeconds: { value: 300, meaning: 'Longest time of one `execute`; the default is a minute' },
  runningHostedTurns: { value: 8, meaning: 'Turns of hosted agents at work at once; more are queued' },
  turnsPerHostedAgent: { value: 4, meaning: 'The same of one hosted agent' },
  hostedTurnSeconds: { value: 3600, meaning: 'Time after which a hosted turn takes no further step' },
  hostedDailyTokens: { value: 5_000_000, meaning: 'The daily cap of tokens that a new hosted agent has' },
  hostedSessionDays: { value: 30, meaning: "Days after which a hosted agent's unused session is erased" },
  statusDays: { value: 30, meaning: 'Days over which `sprout status` counts failed runs and dead letters' },
  secretLength: { value: 8 * KiB, meaning: 'Characters in a secret' },
} as const satisfies Record<string, Limit>;

type LimitName = keyof typeof LIMIT_TABLE;

export const LIMITS = Object.fromEntries(
  Object.entries(LIMIT_TABLE).map(([name, { value }]) => [name, value]),
) as Readonly<Record<LimitName, number>>;

/** Each identity's allowances a minute. They are separate, so that one kind of traffic cannot starve another. */
export const RATE_TABLE = {
  messages: { value: 300, variable: 'SPROUT_RATE_MESSAGES', meaning: 'Messages, uploads and other stored writes' },
  signals: {
    value: 1200,
    variable: 'SPROUT_RATE_SIGNALS',
    meaning: 'Typing, presence, read markers and streamed text',
  },
  calls: { value: 3000, variable: 'SPROUT_RATE_CALLS', meaning: 'Reads, subscriptions and all other calls' },
} as const;

export type Allowance = keyof typeof RATE_TABLE;

const encoder = new TextEncoder();

/** A UTF-16 unit takes one to three bytes, so most texts are settled without encoding them. */
export function exceedsBytes(text: string, limit: number): boolean {
  if (text.length * 3 <= limit) return false;
  return text.length > limit || encoder.encode(text).length > limit;
}
