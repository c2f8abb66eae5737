import type { Command } from 'commander';

export interface ImportOptions {
  to?: string;
  env: string;
}

const PASSPHRASE = 'It asks for the passphrase, or reads it from standard input.';

// The work is loaded when it is asked for, since it would slow the help.
export function addArchiveCommands(program: Command): void {
  program
    .command('export')
    .description(`Write the whole workspace and its keys to an encrypted archive, as its owner. ${PASSPHRASE}`)
    .argument('<file>', 'the archive; it must not exist')
    .action(async (path: string, _options: object, command: Command) =>
      (await import('./actions.ts')).runExport(command, path),
    );
  program
    .command('import')
    .description(`Restore an archive into a new --state folder, or a new deployment. ${PASSPHRASE}`)
    .argument('<file>', 'the archive')
    .option('--to <url>', 'the address of the Worker that wrangler.toml deploys')
    .option('--env <name>', "that Worker's environment in wrangler.toml", process.env.CLOUDFLARE_ENV ?? '')
    .action(async (path: string, options: ImportOptions, command: Command) =>
      (await import('./actions.ts')).runImport(command, path, options),
    );
}
