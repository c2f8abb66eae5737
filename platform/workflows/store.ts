import type { Definition } from '../../core/workflows/definition.ts';
import { channelsOf, isOpenToOthers, scopesNeededBy, type Workflow } from '../../core/workflows/firings.ts';
import { fieldsOf } from '../../core/workflows/scope.ts';
import { nowSeconds } from '../../protocol/event.ts';
import { checkScope } from '../../protocol/identity.ts';
import { derivedUuid, sha256Hex } from '../../protocol/keys.ts';
import { LIMITS } from '../../protocol/limits.ts';
import { isRefusal, type Outcome, quoted, type Refusal, refuse, unknownChannel } from '../../protocol/refusal.ts';
import type { Started } from '../../protocol/workflows.ts';
import { commitWorkflow, findWorkflow } from '../d1/workflows.ts';
import { type Acting, causeOfCall } from '../ports/call.ts';
import { checkRate } from '../rate-limit.ts';
import { newToken, tokenHash } from '../token-seal.ts';
import { startRun } from './runs.ts';

export interface Found {
  workflow: Workflow;
  isOwn: boolean;
  mayRemove: boolean;
}

export interface Saved {
  workflow: Workflow;
  webhook_secret?: string;
}

/** What a save decides. `isEnabled` overrules the definition. */
export type Revision = Pick<Workflow, 'source' | 'definition'> & { isEnabled?: boolean };

type Base = Pick<Workflow, 'id' | 'form' | 'author' | 'channel_id' | 'secret_hash' | 'revision' | 'created_at'>;

export const channelNamedBy = ({ trigger }: Definition): string | undefined =>
  'channel_id' in trigger ? trigger.channel_id : undefined;

/** The workflows, or the triggers, as one caller may keep and run them. */
export class WorkflowStore {
  readonly #acting: Acting;
  readonly #form: Workflow['form'];
  readonly #pubkey: string;

  constructor(acting: Acting, form: Workflow['form']) {
    this.#acting = acting;
    this.#form = form;
    this.#pubkey = acting.caller.identity.pubkey;
  }

  get notYours(): Refusal {
    const message = `a ${this.#form} acts as its author, so only they can change it`;
    return refuse('forbidden', message, 'An owner of its channel or of its author can turn it off or delete it');
  }

  idFor(idempotencyKey: string = crypto.randomUUID()): string {
    return derivedUuid('new', this.#form, this.#pubkey, idempotencyKey);
  }

  async find(id: string): Promise<Outcome<Found>> {
    const form = this.#form;
    const found = await findWorkflow(this.#acting.env, this.#pubkey, id);
    if (found?.form !== form)
      return refuse('not_found', `${form} ${quoted(id)} not found`, `Use list_${form}s to find its id`);
    const { is_managed, position: _position, ...workflow } = found;
    const isOwn = workflow.author === this.#pubkey;
    return { workflow, isOwn, mayRemove: isOwn || Boolean(is_managed) };
  }

  /** A repeated call replaces the first, whose reply was lost with its webhook's secret. */
  async create(id: string, channel_id: string, revision: Revision): Promise<Outcome<Saved>> {
    const [place, found] = await Promise.all([
      this.#acting.objects.channel(channel_id, (channel) => channel.meetingPlace([this.#pubkey])),
      this.find(id),
    ]);
    if (!place) return unknownChannel(channel_id);
    const before = isRefusal(found) || !found.isOwn ? undefined : found.workflow;
    const fresh = { id, form: this.#form, author: this.#pubkey, channel_id, revision: 0, created_at: nowSeconds() };
    return this.#save({ ...(before ?? fresh), secret_hash: null }, revision, before);
  }

  async replace({ workflow, isOwn }: Found, revision: Revision): Promise<Outcome<Saved>> {
    return isOwn ? this.#save(workflow, revision, workflow) : this.notYours;
  }

  async setEnabled({ workflow, isOwn, mayRemove }: Found, is_enabled: boolean): Promise<Outcome<Saved>> {
    if (!isOwn && (is_enabled || !mayRemove)) return this.notYours;
    return this.#save(workflow, { ...workflow, isEnabled: is_enabled }, workflow);
  }

  async remove(id: string): Promise<Refusal | undefined> {
    const found = await this.find(id);
    if (isRefusal(found)) return found;
    return found.mayRemove ? this.#commit(found.workflow, undefined) : this.notYours;
  }

  async fire(workflowId: string, inputs: object, key: string = crypto.randomUUID()): Promise<Outcome<Started>> {
    const [{ env, objects, runners }, form, pubkey] = [this.#acting, this.#form, this.#pubkey];
    const found = checkRate(env, pubkey, 'messages') ?? (await this.find(workflowId));
    if (isRefusal(found)) return found;
    // What it posts is under its author's name.
    if (!found.isOwn && form === 'trigger')
      return refuse('forbidden', 'only its author can fire a trigger by hand', 'Ask them');
    if (!found.workflow.is_enabled)
      return refuse(
        'conflict',
        `this ${form} is ${form === 'trigger' ? 'paused' : 'disabled'}`,
        'Its author can set its status to active',
      );
    if (!found.isOwn && !isOpenToOthers(found.workflow.definition)) {
      const message = `this ${form} has a filter or reaches beyond the chat, so only its author can run it by hand`;
      return refuse('forbidden', message, 'Let its occasion fire it');
    }
    const heads = await Promise.all(
      channelsOf(found.workflow).map((id) => objects.channel(id, (channel) => channel.head(pubkey))),
    );
    if (heads.some(isRefusal))
      return refuse('forbidden', `this ${form} touches a channel that you cannot read`, 'Ask its author to run it');
    const id = derivedUuid('by hand', workflowId, pubkey, key);
    const cause = await causeOfCall(this.#acting, sha256Hex(id));
    return isRefusal(cause)
      ? cause
      : startRun(runners, { id, workflowId, cause, fields: { ...fieldsOf(inputs), author: pubkey } });
  }

  async #save(base: Base, { source, definition, isEnabled }: Revision, before?: Workflow): Promise<Outcome<Saved>> {
    const hasWebhook = definition.trigger.on === 'webhook';
    const webhook_secret = hasWebhook && !base.secret_hash ? newToken() : undefined;
    const keepsTime =
      before?.is_enabled && JSON.stringify(before.definition.trigger) === JSON.stringify(definition.trigger);
    const workflow = {
      ...base,
      name: definition.name,
      source,
      definition,
      is_enabled:
        isEnabled ?? (before?.definition.enabled === definition.enabled ? before.is_enabled : definition.enabled),
      watched_id: channelNamedBy(definition) ?? base.channel_id,
      secret_hash: hasWebhook ? (base.secret_hash ?? tokenHash(webhook_secret as string)) : null,
      scheduled_at: keepsTime ? before.scheduled_at : Date.now(),
      updated_at: nowSeconds(),
    };
    return (await this.#commit(before, workflow)) ?? { workflow, webhook_secret };
  }

  async #commit(before: Workflow | undefined, after: Workflow | undefined): Promise<Refusal | undefined> {
    const { env, runners, caller } = this.#acting;
    const needed = after?.is_enabled ? scopesNeededBy(after.definition) : [];
    const missing = needed.map((scope) => checkScope(caller.identity, scope)).find(Boolean);
    if (missing) return missing;
    const pending = await commitWorkflow(env, before, after);
    await runners.announce(pending);
    const message = `the ${this.#form} was changed meanwhile, or its channel has ${LIMITS.workflowsPerChannel} already`;
    return pending.length > 0 ? undefined : refuse('conflict', message, 'Read it again, or delete another');
  }
}
