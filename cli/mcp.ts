import type { Command } from 'commander';
import { BRIDGE_VARIABLES } from '../client/settings.ts';
import { perform } from './action.ts';

export function addMcp(program: Command): void {
  program
    .command('mcp')
    .description("Serve the workspace's tools over standard streams, for MCP clients that cannot use a URL.")
    .action(async (_options: object, command: Command) => {
      // Loaded here, since the MCP SDK would slow every other command's start.
      const { bridgeTo, serveCatalogue } = await import('./mcp-stdio.ts');
      const { [BRIDGE_VARIABLES.url]: url, [BRIDGE_VARIABLES.authorization]: authorization = '' } = process.env;
      await (url ? bridgeTo(url, authorization) : perform(command, serveCatalogue));
    });
}
