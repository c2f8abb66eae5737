import type {
  PermissionOptionKind,
  RequestPermissionRequest,
  RequestPermissionResponse,
} from '@agentclientprotocol/sdk';
import type { Decision } from '../protocol/harness.ts';

const OPTION_KINDS: Record<Decision, PermissionOptionKind[]> = {
  allow_once: ['allow_once'],
  allow_always: ['allow_always', 'allow_once'],
  deny: ['reject_once', 'reject_always'],
};

/** Agents name their options freely, so an option is chosen by its kind. None is chosen that grants more than was decided. */
export function answerPermission(
  { options }: RequestPermissionRequest,
  decision: Decision | undefined,
): RequestPermissionResponse {
  const [option] = (decision ? OPTION_KINDS[decision] : []).flatMap((kind) =>
    options.filter((each) => each.kind === kind),
  );
  return { outcome: option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' } };
}
