export const Kind = {
  profile: 0,
  message: 9,
  addMember: 9000,
  createChannel: 9007,
  joinChannel: 9021,
  socketAuth: 22242,
  httpAuth: 27235,
  richMessage: 40002,
  systemLine: 40099,
  revocation: 40910,
} as const;

/** The kinds that people and agents talk in. They form threads and can mention someone. */
export const MESSAGE_KINDS = [Kind.message, Kind.richMessage] as const;
