import { ChartColumn } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { UsageReport } from '../../protocol/budgets.ts';
import { useRead } from '../relay/queries.ts';
import { Field } from '../ui/form.tsx';
import { compact, counted } from '../ui/numbers.ts';
import { Page, Section } from '../ui/page.tsx';
import { Row } from '../ui/row.tsx';
import { Empty, Loaded } from '../ui/states.tsx';
import { utcDay } from '../ui/time.tsx';
import { ChainButtons } from './decision.tsx';

const DAY_SECONDS = 86_400;
const HUES = [155, 255, 65, 320, 200, 25, 110, 290];

type Spent = Pick<UsageReport['days'][number], 'runs' | 'input_tokens' | 'output_tokens'>;
type Measure = 'tokens' | 'runs';

const amountOf = (spent: Spent, measure: Measure): number =>
  measure === 'runs' ? spent.runs : spent.input_tokens + spent.output_tokens;
const sum = (amounts: number[]): number => amounts.reduce((total, amount) => total + amount, 0);

function Report({ report, days, measure }: { report: UsageReport; days: number; measure: Measure }): VNode {
  const agents = report.agents.toSorted((one, other) => amountOf(other, measure) - amountOf(one, measure));
  const styleOf = (place: number) => ({ '--hue': HUES[place % HUES.length] });
  const byDay = Map.groupBy(report.days, ({ day }) => day);
  const columns = Array.from({ length: days }, (_, place) => report.since + place * DAY_SECONDS).map((day) => {
    const parts = agents.map(({ agent, name }) => ({
      name,
      amount: sum((byDay.get(day) ?? []).map((spent) => (spent.agent === agent ? amountOf(spent, measure) : 0))),
    }));
    const used = parts.flatMap(({ name, amount }) => (amount > 0 ? `${name} ${amount.toLocaleString()}` : []));
    return {
      day,
      parts,
      total: sum(parts.map(({ amount }) => amount)),
      text: `${utcDay(day)}: ${used.join(', ') || 'nothing'}`,
    };
  });
  const highest = Math.max(1, ...columns.map(({ total }) => total));
  const stopped = report.roots.filter(({ state }) => state === 'stopped');
  return (
    <>
      <figure class="chart">
        <figcaption>
          <b>{compact(sum(columns.map(({ total }) => total)))}</b> {measure} in {days} days
        </figcaption>
        <small>{compact(highest)}</small>
        <div class="bars">
          {columns.map(({ day, parts, text }) => (
            <div key={day} role="img" aria-label={text} title={text}>
              {parts.map(
                ({ name, amount }, place) =>
                  amount > 0 && <i key={name} style={{ ...styleOf(place), height: `${(100 * amount) / highest}%` }} />,
              )}
            </div>
          ))}
        </div>
        <div class="axis">
          <small>{utcDay(report.since)}</small>
          <small>Today (UTC)</small>
        </div>
      </figure>
      <table class="figures">
        <thead>
          <tr>
            <th>Agent or author</th>
            <th>Runs</th>
            <th>Tokens in</th>
            <th>Tokens out</th>
            <th>Daily cap</th>
          </tr>
        </thead>
        <tbody>
          {agents.map(({ agent, name, runs, input_tokens, output_tokens, daily_tokens }, place) => (
            <tr key={agent}>
              <th scope="row">
                <i class="swatch" style={styleOf(place)} /> {name}
              </th>
              <td>{runs.toLocaleString()}</td>
              <td>{compact(input_tokens)}</td>
              <td>{compact(output_tokens)}</td>
              <td>{daily_tokens === null ? 'None' : compact(daily_tokens)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {stopped.length > 0 && (
        <Section title="Stopped chains">
          <ul class="rows">
            {stopped.map(({ root, started_by, runs }) => (
              <Row key={root} title={`Begun by ${started_by}`} detail={counted(runs, 'run')}>
                <ChainButtons root={root} />
              </Row>
            ))}
          </ul>
        </Section>
      )}
    </>
  );
}

export function Usage(): VNode {
  const [days, setDays] = useState(14);
  const [chosen, setMeasure] = useState<Measure>();
  const reading = useRead('get_usage', { days });
  // An agent that reports no tokens would otherwise leave the chart blank.
  const measure =
    chosen ?? (reading.data?.agents.every((agent) => amountOf(agent, 'tokens') === 0) ? 'runs' : 'tokens');
  const empty = (
    <Empty icon={ChartColumn} title="Nothing was used in this period">
      <p>Runs and tokens show here once an agent has worked.</p>
    </Empty>
  );
  return (
    <Page title="Usage">
      <div class="columns">
        <Field
          label="Period"
          value={String(days)}
          onValue={(value) => setDays(Number(value))}
          options={[7, 14, 30, 90].map((count) => [String(count), `${count} days`])}
        />
        <Field
          label="Measure"
          value={measure}
          onValue={(value) => setMeasure(value as Measure)}
          options={[
            ['tokens', 'Tokens'],
            ['runs', 'Runs'],
          ]}
        />
      </div>
      <Loaded from={reading}>
        {(report) => (report.agents.length > 0 ? <Report report={report} days={days} measure={measure} /> : empty)}
      </Loaded>
    </Page>
  );
}
