import { Hash, Search as SearchIcon } from 'lucide-preact';
import type { ComponentChild, VNode } from 'preact';
import type { ChannelHit, Hit } from '../../protocol/views.ts';
import { go, queryOf } from '../app/router.ts';
import { usePages } from '../relay/queries.ts';
import { Field, Form } from '../ui/form.tsx';
import { Page } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, List } from '../ui/states.tsx';
import { Card } from './card.tsx';

function withMarks(text: string, query: string): ComponentChild {
  const words = query.replace(/\b(from|in):\S+/g, '').match(/[\p{L}\p{N}]+/gu);
  if (!words) return text;
  const parts = text.split(new RegExp(`(${words.sort((one, other) => other.length - one.length).join('|')})`, 'iu'));
  return parts.map((part, place) => (place % 2 ? <mark key={`${place}${part}`}>{part}</mark> : part));
}

function Results({ q }: { q: string }): VNode {
  const found = usePages('search', { q }, ({ channels, hits }): (ChannelHit | Hit)[] => [...channels, ...hits]);
  const empty = (
    <Empty icon={SearchIcon} title="Nothing was found">
      <p>Words match whole. End one with * to match its beginning.</p>
    </Empty>
  );
  return (
    <List from={found} empty={empty}>
      {(hit) =>
        'event_id' in hit ? (
          <Card key={hit.event_id} message={hit}>
            <p dir="auto">{withMarks(hit.snippet, q)}</p>
          </Card>
        ) : (
          <Row
            key={hit.channel_id}
            lead={<Hash aria-hidden="true" />}
            title={hit.channel_name}
            href={`/c/${hit.channel_id}`}
            detail={withMarks(hit.snippet, q)}
          />
        )
      }
    </List>
  );
}

export function Search(): VNode {
  const q = queryOf('q')?.trim() ?? '';
  return (
    <Page title="Search">
      <search key={q}>
        <Form submit="Search" onSubmit={({ text }) => go(`/search?${new URLSearchParams({ q: text('q') })}`)}>
          <Field
            label="Search messages"
            name="q"
            type="search"
            defaultValue={q}
            hint={'Also "a phrase", pref*, from:handle and in:channel'}
          />
        </Form>
      </search>
      {q && <Results q={q} />}
    </Page>
  );
}
