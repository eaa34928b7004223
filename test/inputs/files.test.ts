import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { readInputs } from '../../src/inputs/inputs.js';
import { writeText } from '../../src/inputs/text.js';
import { observeFiles } from '../../src/observe/files.js';

let folder;
const write = (name, content) => {
  writeFileSync(join(folder, name), content);
  return join(folder, name);
};

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'refit-inputs-'));
  cpSync('examples/upgrade/current', join(folder, 'site'), { recursive: true });
});
afterEach(() => rmSync(folder, { recursive: true }));

test('a folder is read in order and once, without the files of other programs', async () => {
  mkdirSync(join(folder, '.github'));
  write('.github/ci.yaml', 'kind: broken');
  write('plan.json', '{"formatVersion": 1, "steps": [{"kind": "spec.update"}]}');
  write('values.yaml', 'replicas: 2');
  write('budget.csv', 'item,cost');
  const { sources } = await readInputs([folder, join(folder, 'site')], {
    hardwareCsv: join(folder, 'site/hardware.csv'),
  });
  expect(sources.map((file) => relative(folder, file))).toEqual(['site/cluster.yaml', 'site/hardware.csv']);
});

test('a spec file with a mistyped apiVersion is not passed over', async () => {
  write('other.yaml', 'apiversion: v1\nkind: Cluster');
  await expect(readInputs([folder])).rejects.toThrow('other.yaml:1: this document has no apiVersion');
});

test("Excel's Unicode text is read, and its sources give the same secrets again", async () => {
  const text = readFileSync(join(folder, 'site/hardware.csv'), 'utf8').replaceAll(',', '\t');
  const first = await readInputs([], {
    hardwareCsv: write('hosts.txt', Buffer.from(`\ufeff${text}`, 'utf16le')),
  });
  const again = await readInputs(first.sources);
  expect(again.secrets('host/cp-01', 'data.password')).toBe(btoa('example-password'));
  expect(JSON.stringify(again.desired)).not.toContain('example-password');
});

test('a missing, empty, binary or huge file is refused by name', async () => {
  await expect(readInputs([join(folder, 'none.yaml')])).rejects.toThrow('none.yaml: no such file or folder');
  await expect(readInputs([write('a.xlsx', 'PK\0\0')])).rejects.toThrow('a.xlsx: this is not a text file');
  await expect(readInputs([write('a.yaml', '\n')])).rejects.toThrow('a.yaml: this file is empty');
  truncateSync(write('huge.yaml', ''), 2 ** 30);
  await expect(readInputs([folder])).rejects.toThrow('huge.yaml: over the limit of 256 MiB');
});

test.each([
  ['policy.yaml', '', 'this file is empty'],
  ['more.csv', 'version https://git-lfs.github.com/spec/v1\noid sha256:ab\n', 'this is a Git LFS pointer'],
  ['policy.yaml', '<!DOCTYPE html>\n<title>404</title>', 'this is a web page'],
  ['more.json', 'version https://git-lfs.github.com/spec/v1\n', 'this is a Git LFS pointer'],
  ['more.csv', '$ANSIBLE_VAULT;1.1;AES256\n6231\n', 'this is an Ansible vault'],
])('%s in a folder is not passed over when it holds %j', async (name, text, cause) => {
  write(name, text);
  await expect(readInputs([folder])).rejects.toThrow(`${name}: ${cause}`);
});

test('the empty file that a shell makes for the plan is passed over', async () => {
  write('plan.json', '');
  expect((await readInputs([folder])).sources).toHaveLength(2);
});

test('a file that is meant to be empty says so with a comment', async () => {
  write('values.yaml', '#\n');
  write('notes.csv', '#\n');
  expect((await readInputs([folder])).sources).toHaveLength(2);
});

const motd = (typed) =>
  write('a.yaml', `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  motd: ${typed}\n`);

test('an empty or damaged file on the current side does not stop the change that corrects it', async () => {
  write('policy.yaml', '');
  motd('“Hello”');
  await expect(observeFiles([folder])).resolves.toBeDefined();
});

test.each(['“Red” or “Blue”', 'echo “Hello”', '"“Hello”"', '|-\n    “Hello”', '"\\uFFFD"'])(
  'the text %j is taken as meant',
  (typed) => expect(readInputs([motd(typed)])).resolves.toBeDefined(),
);

test.each(['“Hello”', '‘it’s me’', '“Hello\n    again”'])('the text %j is taken for damaged', (typed) =>
  expect(readInputs([motd(typed)])).rejects.toThrow('a.yaml:5: this text is in curly quotes'),
);

test('text that was saved as Windows-1252 is refused where refit would write it', async () => {
  const read = (apiVersion, kind, metadata = '') => {
    const text = `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata: {name: a${metadata}} # café\nspec: {motd: Orléans}`;
    return readInputs([write('a.yaml', Buffer.from(text, 'latin1'))]);
  };
  const template = ['bootstrap.cluster.x-k8s.io/v1beta2', 'KubeadmConfigTemplate'];
  await expect(read(...template)).rejects.toThrow(/a.yaml:4: .* not UTF-8/);
  await expect(read(...template, ', resourceVersion: "7"')).resolves.toBeDefined();
  await expect(read('example.com/v1', 'Dashboard')).resolves.toBeDefined();
});

test('only a regular file is replaced by a write', async () => {
  await expect(writeText(join(folder, 'site'), 'x')).rejects.toThrow('site: this is not a regular file');
  await expect(writeText(join(folder, 'none/a.json'), 'x')).rejects.toThrow('a.json: no such file or folder');
});

test.skipIf(!process.env.REFIT_UPSTREAM)("upstream's cluster files and inventories are read", async () => {
  for (const kind of ['clusters', 'hardware']) {
    const samples = join(process.env.REFIT_UPSTREAM, 'samples/eks-anywhere', kind);
    for (const name of readdirSync(samples)) {
      const { documents, hosts } = (await readInputs([join(samples, name)])).desired;
      expect((hosts ?? documents).length, name).toBeGreaterThan(0);
    }
  }
});
