import { defineConfig } from 'drizzle-kit';

export default defineConfig({
  dialect: 'sqlite',
  // This driver also writes migrations.js, through which the Worker bundles the migrations that it applies.
  driver: 'durable-sqlite',
  schema: './platform/d1/schema.ts',
  out: './migrations',
});
