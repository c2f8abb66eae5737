import { z } from 'zod';
import { isRefusal, parseJson, parseWith } from '../../protocol/refusal.ts';
import type { WorkspaceRule } from '../admission.ts';

const field = z.string().nullish();
const profileSchema = z.object({ name: field, display_name: field, picture: field, about: field, nip05: field });

export const setProfile: WorkspaceRule = {
  home: 'workspace',
  scope: 'users:write',
  check({ event }) {
    const json = parseJson(event.content, 'profile');
    const profile = isRefusal(json) ? json : parseWith(profileSchema, json.value, 'profile');
    return isRefusal(profile) ? profile : undefined;
  },
};
