import { agentLineOf, endingOf } from './agent-lines.ts';
import { attachmentsOf } from './attachments.ts';
import type { NostrEvent } from './event.ts';
import { envelopeOf } from './mail.ts';
import { currentMentions } from './message-events.ts';
import { SCRIPT_TAG, WORKFLOW_TAG } from './relay-events.ts';
import type { MessageView } from './views.ts';

export interface MessagePlace {
  channelId: string;
  seq: number;
  actor: string;
  parent: string | null;
  root: string | null;
  depth: number | null;
}

/** Without its reactions, votes, pin and asks. */
export function messageView(event: NostrEvent, place: MessagePlace, edit?: NostrEvent): MessageView {
  const line = agentLineOf(event);
  const attachments = attachmentsOf(event);
  const message: MessageView = {
    event_id: event.id,
    channel_id: place.channelId,
    seq: place.seq,
    pubkey: place.actor,
    // Handles are not a log's business; the caller adds them. No handle has brackets.
    name: line ? '[relay]' : null,
    content: line?.text ?? (edit ?? event).content,
    kind: event.kind,
    created_at: event.created_at,
    parent_event_id: place.parent,
    root_event_id: place.root,
    depth: place.depth ?? 0,
    mentions: currentMentions(event, edit),
  };
  if (line?.type === 'ask_ended') message.ending = endingOf(event);
  if (line?.type === 'approval_request') message.approval_token = line.approval_token;
  if (line?.type === 'approval_request' && line.run_id) message.approval_run_id = line.run_id;
  if (line?.type === 'chain' && message.mentions.length > 0) message.stopped_root = line.root;
  const mail = event.pubkey === place.actor ? undefined : envelopeOf(event);
  if (mail) message.mail = mail;
  if (event.pubkey !== place.actor && event.tags.some(([name]) => name === WORKFLOW_TAG || name === SCRIPT_TAG))
    message.automated = true;
  if (edit) message.edited_at = edit.created_at;
  if (attachments.length > 0) message.attachments = attachments;
  return message;
}
