export { type LocalRelay, startLocalRelay } from '../../cli/host/relay.ts';
export { orThrow } from '../../cli/or-throw.ts';
