export interface Preset {
  command: string;
  args: string[];
  /** How to get the command. */
  install: string;
}

export const PRESETS = {
  codex: { command: 'codex-acp', args: [], install: 'npm install -g @agentclientprotocol/codex-acp' },
  claude: { command: 'claude-agent-acp', args: [], install: 'npm install -g @agentclientprotocol/claude-agent-acp' },
  opencode: { command: 'opencode', args: ['acp'], install: 'npm install -g opencode-ai' },
  gemini: { command: 'gemini', args: ['--acp'], install: 'npm install -g @google/gemini-cli' },
  goose: { command: 'goose', args: ['acp'], install: "goose's own installer" },
} satisfies Record<string, Preset>;

/** What an agent does that ACP gives it no way to say. */
export interface Quirks {
  /** Sessions in one folder of one process share their MCP servers, and so their credentials. */
  sharesServersByFolder?: true;
  /** A second prompt joins the running turn. In other agents it cancels that turn. */
  absorbsPrompts?: true;
  /** The mode in which it asks before it acts, where that is not the one that it starts in. */
  askingMode?: string;
}

/** By the name that the agent gives itself, so that they apply however it was started. */
export function quirksOf(agentName: string): Quirks {
  if (/opencode/i.test(agentName)) return { sharesServersByFolder: true, absorbsPrompts: true };
  return /claude/i.test(agentName) ? { askingMode: 'default' } : {};
}
