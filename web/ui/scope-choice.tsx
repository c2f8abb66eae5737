import type { VNode } from 'preact';
import type { Scope } from '../../protocol/identity.ts';
import { Check, type Entered } from './form.tsx';

export function ScopeChoice({ offered, ticked }: { offered: Scope[]; ticked: Scope[] }): VNode {
  return (
    <fieldset class="columns">
      <legend>Scopes</legend>
      {offered.map((scope) => (
        <Check key={scope} name="scopes" value={scope} isOn={ticked.includes(scope)}>
          {scope}
        </Check>
      ))}
    </fieldset>
  );
}

export function scopesIn({ all }: Entered): Scope[] {
  const scopes = all('scopes') as Scope[];
  if (scopes.length === 0) throw new Error('Tick at least one scope.');
  return scopes;
}
