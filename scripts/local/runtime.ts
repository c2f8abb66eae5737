export { type Runtime, type RuntimeOptions, startRuntime } from '../../cli/host/runtime.ts';
