import type { VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Hosting, Provider } from '../../protocol/hosting.ts';
import { call } from '../relay/calls.ts';
import { type Entered, enteredIn, Field } from '../ui/form.tsx';
import { counted } from '../ui/numbers.ts';

const PROVIDERS: Record<Provider, string> = {
  anthropic: 'Anthropic',
  openai: 'OpenAI',
  google: 'Google',
  'openai-compatible': 'OpenAI-compatible (Ollama, Databricks, a router)',
};

export const accessIn = ({ text, given }: Entered) => ({
  provider: text('provider') as Provider,
  base_url: given('base_url'),
  api_key: given('api_key'),
});

/** With `agent`, for one that exists, whose stored key serves unless another is entered. */
export function ModelFields({ agent, hosting }: { agent?: string; hosting?: Hosting }): VNode {
  const [provider, setProvider] = useState<string>(hosting?.provider ?? 'anthropic');
  const [{ models, note }, setListed] = useState({
    models: [] as string[],
    note: 'Once the key is entered, the provider’s models are offered here.',
  });
  const [listId, fields, asked] = [useId(), useRef<HTMLDivElement>(null), useRef(0)];
  async function list(): Promise<void> {
    const access = accessIn(enteredIn(fields.current?.closest('form') as HTMLFormElement));
    const isAsStored =
      agent &&
      !access.api_key &&
      access.provider === hosting?.provider &&
      access.base_url === (hosting.base_url ?? undefined);
    if (!isAsStored && !access.base_url && (!access.api_key || access.provider === 'openai-compatible')) return;
    const turn = ++asked.current;
    const listed = await call('list_models', isAsStored ? { agent } : access).then(
      (found) => ({
        models: found.models.map(({ id }) => id),
        note:
          found.models.length > 0
            ? `${counted(found.models.length, 'model')} to choose from.`
            : 'The provider listed no models. Check the key, or type a model’s id.',
      }),
      ({ message }: Error) => ({ models: [], note: message }),
    );
    if (turn === asked.current) setListed(listed);
  }
  useLayoutEffect(() => void list(), []);
  const needsAddress = provider === 'openai-compatible';
  // The list is asked for only at the model's field, so that a key is never sent to a provider that was still to be changed.
  return (
    <div class="form" ref={fields}>
      <Field
        label="Provider"
        name="provider"
        defaultValue={provider}
        onValue={setProvider}
        options={Object.entries(PROVIDERS)}
      />
      <Field
        label="Base URL"
        name="base_url"
        type="url"
        required={needsAddress}
        defaultValue={hosting?.base_url ?? ''}
        placeholder={needsAddress ? 'http://127.0.0.1:11434/v1' : 'The provider’s own'}
      />
      <Field
        label="API key"
        name="api_key"
        type="password"
        placeholder={agent ? 'Unchanged' : ''}
        hint="It is stored sealed, and never shown again."
      />
      <Field
        label="Model"
        name="model"
        required
        list={listId}
        defaultValue={hosting?.model}
        onFocus={list}
        hint={<span role="status">{note}</span>}
      />
      <datalist id={listId}>
        {models.map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
    </div>
  );
}
