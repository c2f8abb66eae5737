import { InvalidArgumentError, Option } from 'commander';
import { ownerPath } from '../owner-file.ts';
import { invitationToSignIn } from '../sign-in-link.ts';

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 65_536) return Number(text);
  throw new InvalidArgumentError('Give a number from 0 to 65535.');
}

export const portOption = new Option('--port <n>', 'on 127.0.0.1; 0 takes a free one')
  .argParser(parsePort)
  .default(3000);

/** Starts the relay and says how to sign in, or says why it cannot and exits. */
export async function serve(port: number, stateDir: string): Promise<void> {
  try {
    // Loaded here, since Miniflare would slow the help.
    const { startLocalRelay } = await import('./relay.ts');
    const { url, owner } = await startLocalRelay(port, stateDir);
    console.log(`Sprout Edge is ready at ${url}`);
    // The link holds the owner's key, so it stays out of logs.
    console.log(
      process.stdout.isTTY
        ? invitationToSignIn(owner.sign_in_url)
        : `To sign in as its owner, open the sign_in_url in ${ownerPath(stateDir)}`,
    );
  } catch (error) {
    const { message } = error as Error;
    console.error(/already in use/i.test(message) ? `Port ${port} is in use. Choose another with --port N` : message);
    process.exit(1);
  }
}
