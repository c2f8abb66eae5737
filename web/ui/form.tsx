import type { ComponentChildren, InputHTMLAttributes, TargetedSubmitEvent, VNode } from 'preact';
import { useId, useState } from 'preact/hooks';

export interface Entered {
  text(name: string): string;
  /** Undefined if it was left empty. */
  given(name: string): string | undefined;
  all(name: string): string[];
}

export function enteredIn(form: HTMLFormElement): Entered {
  const data = new FormData(form);
  const text = (name: string): string => String(data.get(name) ?? '');
  return { text, given: (name) => text(name).trim() || undefined, all: (name) => data.getAll(name).map(String) };
}

interface FormProps {
  submit: string;
  isDangerous?: boolean;
  /** If it fails, the form says why and keeps what was entered. */
  onSubmit(entered: Entered): unknown;
  /** Further buttons. */
  beside?: ComponentChildren;
  children?: ComponentChildren;
}

export function Form({ submit, isDangerous, onSubmit, beside, children }: FormProps): VNode {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: string }>({});
  async function send(event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> {
    event.preventDefault();
    if (isBusy) return;
    setState({ isBusy: true });
    try {
      await onSubmit(enteredIn(event.currentTarget));
      setState({});
    } catch (thrown) {
      setState({ error: (thrown as Error).message });
    }
  }
  return (
    <form class="form" onSubmit={send}>
      {children}
      {error && (
        <p class="problem" role="alert">
          {error}
        </p>
      )}
      <div class="actions">
        <button type="submit" class={isDangerous ? 'button danger' : 'button primary'} aria-busy={Boolean(isBusy)}>
          {submit}
        </button>
        {beside}
      </div>
    </form>
  );
}

interface FieldProps extends Omit<InputHTMLAttributes<HTMLInputElement>, 'onInput' | 'type' | 'list'> {
  label: string;
  hint?: ComponentChildren;
  type?: string;
  list?: string;
  /** Makes it a text area. */
  rows?: number;
  /** Makes it a choice. */
  options?: [value: string, label: string][];
  onValue?(value: string): void;
}

export function Field({ label, hint, rows, options, onValue, defaultValue, ...rest }: FieldProps): VNode {
  const id = useId();
  const shared = {
    id,
    'aria-describedby': hint ? `${id}-hint` : undefined,
    onInput: ({ currentTarget }: Event) => onValue?.((currentTarget as HTMLInputElement).value),
    ...(rest as object),
  };
  const choices = options?.map(([value, text]) => (
    <option key={value} value={value} {...{ defaultSelected: value === defaultValue }}>
      {text}
    </option>
  ));
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {choices ? (
        <select {...shared}>{choices}</select>
      ) : rows ? (
        <textarea rows={rows} defaultValue={defaultValue} {...shared} />
      ) : (
        <input autocomplete="off" defaultValue={defaultValue} {...shared} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Check({
  name,
  value,
  isOn,
  children,
}: {
  name: string;
  value?: string;
  isOn?: boolean;
  children: ComponentChildren;
}): VNode {
  return (
    <label class="check">
      <input type="checkbox" name={name} value={value ?? 'on'} defaultChecked={isOn} />
      {children}
    </label>
  );
}
