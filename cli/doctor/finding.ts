import type { Refusal } from '../../protocol/refusal.ts';

export interface Finding {
  status: 'ok' | 'failed' | 'skipped';
  detail: string;
  fix?: string;
}

export const ok = (detail: string): Finding => ({ status: 'ok', detail });
export const skipped = (detail: string): Finding => ({ status: 'skipped', detail });
export const failed = (detail: string, fix: string): Finding => ({ status: 'failed', detail, fix });
export const refused = ({ message, hint }: Refusal): Finding => failed(message, hint);
