import type { ComponentChildren } from 'preact';
import { isPassing } from '../../protocol/refusal.ts';
import { account, arrival, isConsentPage } from '../relay/account.ts';
import type { Refused } from '../relay/calls.ts';
import { self } from '../relay/workspace.ts';
import { Dialogs } from '../ui/dialog.tsx';
import { Notices } from '../ui/notices.tsx';
import { Waiting } from '../ui/states.tsx';
import { Consent } from './consent.tsx';
import { Shell } from './shell.tsx';
import { Join, SignIn } from './sign-in.tsx';

function Screen(): ComponentChildren {
  const { data, error } = self.value;
  const refusal = (error as Refused | null)?.refusal;
  const isIn = account !== undefined && (!refusal || isPassing(refusal));
  if (arrival.invite && !isIn) return <Join code={arrival.invite} />;
  if (arrival.isBroken) return <SignIn problem="The key in that link is cut off or altered. Copy the whole link." />;
  if (!isIn) return <SignIn problem={error?.message} />;
  if (isConsentPage) return <Consent />;
  return arrival.invite && !data ? <Waiting /> : <Shell />;
}

export const App = (): ComponentChildren => (
  <>
    <Screen />
    <Dialogs />
    <Notices />
  </>
);
