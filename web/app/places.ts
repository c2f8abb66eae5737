import { Activity, Bot, ChartColumn, Inbox, type LucideIcon, Timer, Users, Workflow } from 'lucide-preact';

export const PLACES: [name: string, path: string, icon: LucideIcon][] = [
  ['Needs you', '/needs-you', Inbox],
  ['Agents', '/agents', Bot],
  ['Runs', '/runs', Activity],
  ['Workflows', '/workflows', Workflow],
  ['Triggers', '/triggers', Timer],
  ['Usage', '/usage', ChartColumn],
  ['People', '/people', Users],
];
