// What the package exports.
export type { InputOf, OperationName, OutputOf } from '../operations/catalogue.ts';
export { type KeyPair, newKeyPair, parseSecretKey } from '../protocol/keys.ts';
export { isRefusal, type Outcome, type Refusal, refusalText } from '../protocol/refusal.ts';
export { awaitEnding } from './await-ending.ts';
export { SproutClient } from './client.ts';
export { downloadFile, uploadFile } from './files.ts';
export { followChannel } from './follow-channel.ts';
export type { Credential, Relay } from './relay.ts';
