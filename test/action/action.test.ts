import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pipeline } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { readPlan } from '../../src/plan/file.js';
import { readFleetPlan } from '../../src/sites/folder.js';
import { fleetText } from '../sites/shops.js';
import { findTool } from '../support/tools.js';
import { BOT, startGitHub } from './github.js';

const action = parse(readFileSync('action.yml', 'utf8'));

/** A pull request that makes the example upgrade, and a runner for the action's own two steps as action.yml has them. */
async function pullRequest(options = {}) {
  const temp = mkdtempSync(join(tmpdir(), 'refit-action-'));
  const github = await startGitHub(options);
  onTestFinished(() => {
    github.stop();
    rmSync(temp, { recursive: true });
  });
  const site = join(temp, 'workspace/site');
  cpSync('examples/upgrade/desired', site, { recursive: true });
  cpSync('examples/upgrade/current', join(temp, 'base/site'), { recursive: true });
  for (const file of ['outputs', 'summary']) writeFileSync(join(temp, file), '');
  const outputs = () => {
    const entries = readFileSync(join(temp, 'outputs'), 'utf8').matchAll(/^(\w+)<<(\S+)\n(.*?)\n\2$/gms);
    return Object.fromEntries([...entries].map(([, name, , value]) => [name, value]));
  };

  const run = (name, given = {}, variables = {}) => {
    const step = action.runs.steps.find((each) => each.name === name);
    const inputs = { files: './site\n', token: 'test-token', ...given };
    const uploads = (inputs.upload ?? action.inputs.upload.default) === 'true';
    const context = {
      'steps.base.outputs.folder': join(temp, 'base'),
      'steps.plan.outputs.folder': name === 'Comment' && outputs().folder,
      'steps.upload.outputs.artifact-url': uploads ? 'https://forge.example/artifacts/1' : '',
      'github.event.pull_request.number': '7',
    };
    for (const [input, { default: fallback = '' }] of Object.entries(action.inputs)) {
      context[`inputs.${input}`] = inputs[input] ?? fallback;
    }
    const env = {
      ...Object.fromEntries(
        Object.entries(step.env).map(([key, value]) => [key, context[value.slice(4, -3)]]),
      ),
      ...variables,
      PATH: process.env.PATH,
      HOME: temp,
      RUNNER_TEMP: temp,
      GITHUB_ACTION_PATH: resolve('.'),
      GITHUB_API_URL: github.url,
      GITHUB_REPOSITORY: 'acme/metal',
      GITHUB_OUTPUT: join(temp, 'outputs'),
      GITHUB_STEP_SUMMARY: join(temp, 'summary'),
    };
    return new Promise((done) => {
      execFile('bash', ['-c', step.run], { env, cwd: join(temp, 'workspace') }, (error, stdout) =>
        done({ code: error?.code ?? 0, stdout }),
      );
    });
  };
  const edit = (from, to) => {
    const file = join(site, 'cluster.yaml');
    writeFileSync(file, readFileSync(file, 'utf8').replace(from, to));
  };
  const summary = () => readFileSync(join(temp, 'summary'), 'utf8');
  return { site, github, run, edit, outputs, summary };
}

test('it plans against the base branch, and keeps its own comment up to date among many', async () => {
  const { github, run, edit, outputs, summary } = await pullRequest();
  const person = { login: 'person', type: 'User' };
  for (let id = 1; id <= 120; id++)
    github.comments.push({ id, user: person, body: '<!-- refit: refit-plan -->' });

  expect(await run('Plan')).toMatchObject({ code: 0 });
  const { digest } = await readPlan(outputs().plan);
  expect(outputs()).toMatchObject({ digest, changes: 'true', blocked: 'false' });
  expect(summary()).toContain('12 nodes will be replaced');
  expect(existsSync(join(outputs().folder, 'plan.html'))).toBe(true);
  expect(await run('Comment')).toMatchObject({ code: 0 });
  expect(github.comments[120].body).toMatch(/12 nodes will be replaced.*forge.example\/artifacts\/1/s);

  edit('kind: Cluster', 'kind: [Cluster');
  expect(await run('Plan')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^::error file=site\/cluster.yaml,line=\d+::/),
  });
  await run('Comment');
  expect(github.comments).toHaveLength(121);
  expect(github.comments[120].body).toContain('could not make a plan');

  await run('Comment', { name: 'other site' });
  expect(github.comments).toHaveLength(122);
});

test('it plans a Fleet, and fails while a site is unknown', async () => {
  const { site, run, outputs, summary } = await pullRequest();
  const planWith = (...names) => {
    writeFileSync(join(site, '../fleet.yaml'), fleetText(names.map((name) => ({ name, files: [name] }))));
    return run('Plan', { files: '', fleet: 'fleet.yaml' });
  };
  expect(await planWith('site')).toMatchObject({ code: 0 });
  expect(outputs()).toMatchObject({ digest: (await readFleetPlan(outputs().plan)).digest, changes: 'true' });
  expect(await planWith('site', 'missing')).toMatchObject({ code: 1 });
  expect(summary()).toMatch(/2 sites, 1 with changes and 1 unknown.*12 nodes will be replaced/s);
});

test("a site's kubeconfig must lie outside the checkout", async () => {
  const { site, run, summary } = await pullRequest();
  const [inside, outside] = [join(site, '../key'), join(site, '../../key')];
  const planFleet = () => run('Plan', { files: '', fleet: 'fleet.yaml', against: 'cluster' });
  writeFileSync(join(site, '../fleet.yaml'), fleetText([{ name: 'shop', files: 'site', kubeconfig: 'key' }]));
  writeFileSync(inside, 'kind: Config');
  expect((await planFleet()).stdout).toContain('the kubeconfig of shop is in the checkout');
  renameSync(inside, outside);
  symlinkSync(outside, inside);
  await planFleet();
  expect(summary()).toContain('The kubeconfig has no current context');
});

test('a blocked plan fails, and its findings are annotations on their lines that no text breaks out of', async () => {
  const { site, run, edit, outputs } = await pullRequest();
  edit(/^( +)kubernetesVersion: .*$/m, '$1kubernetesVersion: "1.36"\n$1"100%\\n::error::forged": 1');
  const line = readFileSync(join(site, 'cluster.yaml'), 'utf8')
    .split('\n')
    .findIndex((text) => text.includes('forged'));
  renameSync(join(site, 'cluster.yaml'), join(site, 'a,b.yaml'));

  const { code, stdout } = await run('Plan');
  expect([code, outputs().blocked]).toEqual([1, 'true']);
  const obeyed = stdout
    .replace(/^::stop-commands::(\S+)\n.*?^::\1::\n/ms, '')
    .trim()
    .split('\n');
  expect(obeyed.filter((command) => !/^::(error|warning|notice) title=/.test(command))).toEqual([]);
  expect(obeyed).toContainEqual(expect.stringMatching(/^::error title=/));
  expect(obeyed).toContainEqual(
    expect.stringMatching(`^::error .*file=site/a%2Cb.yaml,line=${line + 1}::.*100%25`),
  );
});

test("with a person's token it edits only that person's comment, cut to what GitHub takes", async () => {
  const { github, run, outputs } = await pullRequest({ user: { login: 'operator', type: 'User' } });
  github.comments.push({ id: 1, user: BOT, body: '<!-- refit: refit-plan -->' });
  await run('Plan');
  await run('Comment');
  writeFileSync(join(outputs().folder, 'plan.md'), '- a finding\n'.repeat(9000));
  expect(await run('Comment')).toMatchObject({ code: 0 });
  expect(github.comments.map(({ body }) => body.includes('more findings than a comment can hold'))).toEqual([
    false,
    true,
  ]);
});

test("a fork's read-only token gives a warning, a bad token an error, and a bad input its name", async () => {
  const { run } = await pullRequest({ readOnly: true });
  expect(await run('Plan', { against: 'live' })).toEqual({
    code: 1,
    stdout: '::error ::The input against: must be base or cluster\n',
  });
  expect(await run('Comment')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('pull-requests: write'),
  });
  expect(await run('Comment', { token: 'expired' })).toEqual({
    code: 1,
    stdout: '::error ::GitHub answered 401 for /user.\n',
  });
});

test('with the upload turned off, the comment is still made, and offers no download', async () => {
  const { github, run } = await pullRequest();
  const conditionOf = (name) => action.runs.steps.find((step) => step.name === name).if;
  expect(conditionOf('Upload the plan')).toContain("&& inputs.upload == 'true'");
  expect(conditionOf('Comment')).not.toContain('upload');
  await run('Plan');
  for (const upload of [undefined, 'false']) {
    expect((await run('Comment', { upload })).code).toBe(0);
    expect(github.comments.at(-1).body.includes('Download the plan')).toBe(upload === undefined);
  }
});

test("the comment goes through the runner's proxy", async () => {
  const { github, run } = await pullRequest();
  const tunnels = [];
  const proxy = createServer().on('connect', ({ url }, client) => {
    tunnels.push(url);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(Number(new URL(github.url).port), '127.0.0.1'), client, () => undefined);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close());
  await run('Plan');
  expect((await run('Comment', {}, { http_proxy: `127.0.0.1:${proxy.address().port}` })).code).toBe(0);
  expect(tunnels).toContain(new URL(github.url).host);
});

test('the base is what the pull request was merged into, though its branch has moved on', () => {
  const temp = mkdtempSync(join(tmpdir(), 'refit-action-'));
  onTestFinished(() => rmSync(temp, { recursive: true }));
  const history = `git init -qb main .refit-base && cd .refit-base
    git config user.name test && git config user.email test@example.com
    commit() { echo "$1" > site; git add site; git commit -qm "$1"; }
    commit base && git checkout -qb change && commit change
    git checkout -q --detach main && git merge -q --no-ff -m merge change && git tag merge
    git checkout -q main && commit later && git checkout -q merge`;
  const { run } = action.runs.steps.find(({ id }) => id === 'base');
  const runner = {
    RUNNER_TEMP: temp,
    GITHUB_OUTPUT: join(temp, 'outputs'),
    GITHUB_EVENT_NAME: 'pull_request',
  };
  const env = { PATH: process.env.PATH, HOME: temp, ...runner };
  for (const script of [history, run]) execFileSync('bash', ['-ec', script], { env, cwd: temp });
  const [, folder] = readFileSync(runner.GITHUB_OUTPUT, 'utf8').trim().split('=');
  expect(readFileSync(join(folder, 'site'), 'utf8')).toBe('base\n');
});

test('no script of the action has an expression in it, and only the comment step is given the token', () => {
  const { steps } = action.runs;
  expect(steps.filter(({ run }) => run?.includes('${{'))).toEqual([]);
  expect(steps.filter((step) => JSON.stringify(step).includes('token')).map(({ name }) => name)).toEqual([
    'Comment',
  ]);
});

const actionlint = findTool('actionlint');
if (!actionlint)
  console.warn('SKIPPED: checking the workflows. Put actionlint (conda-forge) on PATH to run it.');

test.skipIf(!actionlint)(
  'actionlint accepts the workflows, the example with the inputs that the action has',
  () => {
    const example = readFileSync('examples/ci/github-workflow.yml', 'utf8').replace(
      'OWNER/refit@COMMIT',
      './',
    );
    const lint = (args, input) => execFileSync(actionlint, args, { input, encoding: 'utf8' });
    expect(lint(['.github/workflows/ci.yml'])).toBe('');
    expect(lint(['-stdin-filename', resolve('.github/workflows/ci.yml'), '-'], example)).toBe('');
  },
);
