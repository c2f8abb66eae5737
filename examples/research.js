// Puts one question to three agents at once, and has the first of them sum up what they found.
//
//   npx sprout scripts run examples/research.js --channel general --wait \
//     --input '{"question": "Should we move to Postgres?", "agents": ["ada", "bob", "cy"], "channel": "general"}'

const ANGLES = ['the case for it', 'the case against it', 'what it would cost'];

const FINDINGS = {
  type: 'object',
  required: ['findings'],
  properties: { findings: { type: 'array', items: { type: 'string' }, minItems: 1 } },
};

export default async function research({ question, agents, channel }, ctx) {
  ctx.plan(['Research', 'Sum up', 'Post']);

  const reports = await ctx.step('Research', () =>
    ctx.parallelSettled(
      ANGLES.map((angle, position) => () => {
        const brief = `${question}\n\nLook only at ${angle}.`;
        return ctx.delegate({ agent: agents[position], brief, output: FINDINGS, timeoutMs: ctx.hours(1) });
      }),
    ),
  );
  const findings = reports.flatMap(({ value }) => value?.findings ?? []);
  const gaps = reports.flatMap(({ reason }, position) => (reason ? `${ANGLES[position]} (${reason.message})` : []));
  if (findings.length === 0) throw new Error(`nobody reported: ${gaps.join('; ')}`);

  const { text: summary } = await ctx.step('Sum up', () =>
    ctx.delegate({
      agent: agents[0],
      brief: `${question}\n\nAnswer in one paragraph, from:\n- ${findings.join('\n- ')}`,
    }),
  );

  const content = [`**${question}**`, summary, ...gaps.map((gap) => `Not covered: ${gap}`)].join('\n\n');
  await ctx.step('Post', () =>
    ctx.call('send_message', { channel_id: channel, content }, { description: 'Post the summary' }),
  );
  return { summary, findings };
}
