// The bundle holds copies of other people's packages, and their licences ask to travel with each copy.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function noticeOf(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8').trim();
  const { name, version, license, author } = JSON.parse(read('package.json'));
  const texts = readdirSync(folder)
    .filter((file) => /^(licen[cs]e|notice|copying)/i.test(file))
    .map(read);
  if (texts.length === 0 && license !== 'MIT')
    throw new Error(`${name} is bundled, and has no licence file.`);
  const stated = `Copyright (c) ${author?.name ?? author}. Under the MIT licence, whose terms are given above.`;
  return [`${name} ${version} (${license})`, ...(texts.length > 0 ? texts : [stated])].join('\n\n');
}

/** The licence of every package that went into these outputs of esbuild. */
export function licencesOf(outputs) {
  const folders = outputs
    .flatMap(({ inputs }) => Object.keys(inputs))
    .flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []);
  const notices = [...new Set([...new Set(folders)].sort().map(noticeOf))];
  return `${['The files in this folder bundle the packages below.', ...notices].join(`\n\n${'-'.repeat(80)}\n\n`)}\n`;
}
