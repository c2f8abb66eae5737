import type { Permissions } from './permissions.ts';

/** What the tools of one session on a machine share. */
export interface Workplace {
  /** With its links resolved. */
  cwd: string;
  permissions: Permissions;
  /** The real paths of files that a prompt has handed over, which may be read wherever they are. */
  given: Set<string>;
}
