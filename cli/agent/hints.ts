import { existsSync, globSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { defineTool, type Tool } from '../../agent/tools.ts';
import { quoted, refuse } from '../../protocol/refusal.ts';
import { ancestryOf, holdsCredentials, isInside, realPathOf } from './paths.ts';

const HINTS_LENGTH = 128 * 1024;
const SKILL_LENGTH = 32 * 1024;
const SKILL_FOLDERS = ['.agents/skills', '.goose/skills', '.claude/skills'];

interface Skill {
  description: string;
  folder: string;
  text: string;
}

/** The user's home, and then each folder from the project's root down. A project's links must not lead out of it. */
function placesOf(cwd: string): { folder: string; bound: string }[] {
  const upwards = ancestryOf(cwd);
  const inProject = upwards
    .slice(0, upwards.findIndex((folder) => existsSync(join(folder, '.git'))) + 1 || 1)
    .reverse();
  const home = realPathOf(homedir());
  return [
    { folder: home, bound: '/' },
    ...inProject.filter((folder) => folder !== home).map((folder) => ({ folder, bound: inProject[0] as string })),
  ];
}

function textAt(path: string, bound: string): string | undefined {
  const real = realPathOf(path);
  const isReadable =
    statSync(real, { throwIfNoEntry: false })?.isFile() && isInside(bound, real) && !holdsCredentials(real);
  return isReadable ? new TextDecoder().decode(readFileSync(real)).replaceAll('\r\n', '\n').trim() : undefined;
}

/** Where there is too much, the nearest are kept. */
function hintsFor(cwd: string): string[] {
  let room = HINTS_LENGTH;
  const nearestFirst = placesOf(cwd)
    .reverse()
    .flatMap(({ folder, bound }) => {
      const path = join(folder, 'AGENTS.md');
      const text = textAt(path, bound)?.slice(0, room);
      room -= text?.length ?? 0;
      return text ? `Instructions from ${path}:\n${text}` : [];
    });
  return nearestFirst.reverse();
}

const frontSchema = z.object({ name: z.string().optional(), description: z.string().default('') });

function frontMatterOf(text: string): z.output<typeof frontSchema> {
  try {
    return frontSchema.parse(parse(/^---\n(.*?)\n---/s.exec(text)?.[1] ?? '{}', { logLevel: 'silent' }));
  } catch {
    return { description: '' };
  }
}

/** A nearer one takes the place of another of its name. */
function skillsFor(cwd: string): Map<string, Skill> {
  const skills = new Map<string, Skill>();
  for (const { folder: place, bound } of placesOf(cwd))
    for (const path of SKILL_FOLDERS.flatMap((folder) => globSync(`${folder}/*/SKILL.md`, { cwd: place }).sort())) {
      const [folder, text] = [dirname(join(place, path)), textAt(join(place, path), bound)?.slice(0, SKILL_LENGTH)];
      const { name = basename(folder), description } = frontMatterOf(text ?? '');
      if (text) skills.set(name, { description: description.replace(/\s+/g, ' ').slice(0, 1024), folder, text });
    }
  return skills;
}

const skillInput = z.strictObject({ name: z.string().trim() });

/** What the working folder and the user's home have to tell the agent. */
export function guidanceFor(cwd: string): { instructions: string[]; tools: Tool[] } {
  const skills = skillsFor(cwd);
  const instructions = [`You work on a ${process.platform} machine, in the folder ${cwd}.`, ...hintsFor(cwd)];
  if (skills.size === 0) return { instructions, tools: [] };
  const listed = Array.from(skills, ([name, { description }]) => `- ${name}: ${description}`);
  const loading = defineTool({
    name: 'load_skill',
    description: 'Read the instructions of one of your skills.',
    input: skillInput,
    kind: 'read',
    run({ name }) {
      const skill = skills.get(name);
      return skill
        ? `Its files are in ${skill.folder}.\n\n${skill.text}`
        : refuse('not_found', `skill ${quoted(name)} not found`, 'Use one that is listed');
    },
  });
  return {
    instructions: [
      ...instructions,
      `Before work that one of these skills is for, call load_skill:\n${listed.join('\n')}`,
    ],
    tools: [loading],
  };
}
