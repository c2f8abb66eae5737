import { Command } from 'commander';
import { saveLogin } from '../cli/logins.ts';
import { orThrow } from '../cli/or-throw.ts';
import { invitationToSignIn, signInLink } from '../cli/sign-in-link.ts';
import type { KeyPair } from '../protocol/keys.ts';
import { installMissingKeys, keysPathOf } from './deploy/keys.ts';
import { type Deployment, upload } from './deploy/upload.ts';

function wayIn(url: string, owner: KeyPair, isNewOwner: boolean, deployment: Deployment): string {
  const advice = `Back up ${keysPathOf(deployment)}: Cloudflare does not give its keys back.`;
  // A log is read by others, so past the first time only a terminal gets the link.
  return process.env.CI || !(isNewOwner || process.stdout.isTTY)
    ? advice
    : `${advice}\n${invitationToSignIn(signInLink(url, owner))}`;
}

function deploy(environment: string, domains: string[]): void {
  const deployment = upload(environment, domains);
  const { owner, isNewOwner } = installMissingKeys(environment, deployment);
  const { url } = deployment;
  console.log(`\nSprout Edge is deployed at ${url}`);
  if (owner && isNewOwner) orThrow(saveLogin(url, { key: owner }));
  console.log(
    owner
      ? wayIn(url, owner, isNewOwner, deployment)
      : "Its owner's key is not kept here. Sign in there with that key.",
  );
}

const { env, domain } = new Command('npm run deploy --')
  .option('--env <name>', 'an environment of wrangler.toml; "files" adds R2', process.env.CLOUDFLARE_ENV ?? '')
  .option('--domain <names...>', 'custom domains, in a zone of the same account', [])
  .parse()
  .opts<{ env: string; domain: string[] }>();

try {
  deploy(env, domain);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
