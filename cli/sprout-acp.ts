#!/usr/bin/env node
import { Command, Option } from 'commander';
import { readConfig } from '../harness/config.ts';
import { runHarness } from '../harness/harness.ts';
import { configureLog, log } from '../harness/log.ts';
import { SETTINGS } from '../harness/settings.ts';
import { isRefusal, REFUSAL_TABLE, refusalText } from '../protocol/refusal.ts';
import { SOFTWARE } from '../protocol/software.ts';

const program = new Command('sprout-acp')
  .description("Connect an ACP agent to a workspace. Reads the agent's SPROUT_PRIVATE_KEY or SPROUT_TOKEN.")
  .version(SOFTWARE.version)
  .configureOutput({ outputError: (message, write) => write(`configuration ${message}`) })
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSAL_TABLE.invalid_input.exitCode));
for (const { flag, variable, meaning } of SETTINGS)
  program.addOption(new Option(`${flag} <value>`, meaning).env(variable));

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => stop.abort());

const config = readConfig(program.parse().opts(), process.env);
if (!isRefusal(config)) configureLog({ level: config.logLevel, format: config.logFormat });
const refusal = isRefusal(config) ? config : await runHarness(config, stop.signal);
if (refusal) log.error(refusalText(refusal));
process.exit(refusal ? REFUSAL_TABLE[refusal.refused].exitCode : 0);
