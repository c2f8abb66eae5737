export const Kind = {
  profile: 0,
  deletion: 5,
  reaction: 7,
  message: 9,
  giftWrap: 1059,
  addMember: 9000,
  removeMember: 9001,
  changeChannel: 9002,
  moderatorDeletion: 9005,
  createChannel: 9007,
  deleteChannel: 9008,
  joinChannel: 9021,
  leaveChannel: 9022,
  relayList: 10002,
  giftWrapRelays: 10050,
  presence: 20001,
  typing: 20002,
  activity: 20910,
  activityDetails: 20911,
  socketAuth: 22242,
  blossomAuth: 24242,
  httpAuth: 27235,
  sessionAuth: 27236,
  emojiSet: 30030,
  appData: 30078,
  userStatus: 30315,
  workflow: 30620,
  groupMetadata: 39000,
  groupAdmins: 39001,
  groupMembers: 39002,
  richMessage: 40002,
  edit: 40003,
  pin: 40004,
  diff: 40008,
  systemLine: 40099,
  canvas: 40100,
  presenceSnapshot: 40902,
  revocation: 40910,
  recovery: 40911,
  readMarker: 40920,
  mute: 40921,
  pushSubscription: 40922,
  openDm: 41010,
  extendDm: 41011,
  addedNotice: 44100,
  removedNotice: 44101,
  forumPost: 45001,
  vote: 45002,
  forumComment: 45003,
  runWorkflow: 46020,
  grantApproval: 46030,
  denyApproval: 46031,
} as const;

/** The kinds that people and agents talk in. They form threads and can mention someone. */
export const MESSAGE_KINDS = [Kind.message, Kind.richMessage, Kind.forumPost, Kind.forumComment, Kind.diff] as const;

export function isMessageKind(kind: number): boolean {
  return (MESSAGE_KINDS as readonly number[]).includes(kind);
}

/** NIP-29's records of a group. They live in its log, but are asked for by `#d` and never match `#h`. */
export function isGroupRecord(kind: number): boolean {
  return kind >= Kind.groupMetadata && kind <= Kind.groupMembers;
}
