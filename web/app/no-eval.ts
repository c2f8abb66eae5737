import { config } from 'zod/v4/core';

// Before any schema is made, or zod tries `Function`, which the Content-Security-Policy reports.
config({ jitless: true });
