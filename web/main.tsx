import './app/no-eval.ts';
import { QueryClientProvider } from '@tanstack/preact-query';
import { render } from 'preact';
import { App } from './app/app.tsx';
import './app/theme.ts';
import { queries } from './relay/queries.ts';

render(
  <QueryClientProvider client={queries}>
    <App />
  </QueryClientProvider>,
  document.getElementById('app') as HTMLElement,
);
