import type { Command } from 'commander';
import { stateDirOf } from './action.ts';
import { portOption, serve } from './host/serve.ts';

export function addServe(program: Command): void {
  program
    .command('serve')
    .description('Run a relay on this machine, for the workspace in --state.')
    .addOption(portOption)
    .action(({ port }: { port: number }, command: Command) => serve(port, stateDirOf(command)));
}
