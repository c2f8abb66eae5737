#!/usr/bin/env node
import { enableCompileCache } from 'node:module';

// It serves only what is loaded after it.
enableCompileCache();
const { runCommandLine } = await import('./program.ts');
await runCommandLine();
