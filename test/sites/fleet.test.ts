import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  applyFleet,
  plan,
  planFleet,
  readFleetPlan,
  renderFleetPlan,
  writeFleetPlan,
} from '../../src/index.js';
import { FleetPanel } from '../../src/render/sites/panel.js';
import { MINUTE } from '../../src/support/duration.js';
import { refit } from '../support/cli.js';
import { upgraded } from '../support/fleet-files.js';
import { fleetText, shop, shopNames, writeShops } from './shops.js';

function checkout(shops, options?) {
  const cwd = mkdtempSync(join(tmpdir(), 'refit-fleet-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeShops(cwd, typeof shops === 'number' ? shopNames(shops).map((name) => shop(name)) : shops, options);
  const at = (path) => join(cwd, path);
  return {
    at,
    edit: (path, from, to) => writeFileSync(at(path), readFileSync(at(path), 'utf8').replace(from, to)),
    plan: () => planFleet(at('fleet.yaml'), { current: at('base') }),
    run: (line) => refit(['fleet', ...line.split(' ')], { cwd }),
  };
}

const foldsOf = async (fleet) => JSON.parse(await renderFleetPlan(fleet, 'json')).alike;

describe('fleet plan', () => {
  test('saves the plan that each site would get alone, and shows those that are alike once', async () => {
    const { at, run } = checkout([...shopNames(3).map((name) => shop(name)), shop('depot', { workers: 2 })]);
    const { code, stdout } = await run('plan fleet.yaml --current base --out plans --detailed-exitcode');
    expect(code).toBe(2);
    expect(stdout).toMatch(/^shops: 4 sites, 4 with changes\./);
    expect(stdout).toMatch(
      /3 sites alike: shop-001 shop-002 shop-003\n.*Site depot\n.*Unlike the 3 alike: Replace 2 nodes of web/s,
    );
    expect(stdout).not.toContain('shop-002-web');
    expect(readdirSync(at('plans')).sort()).toEqual([
      'depot.json',
      'fleet.index',
      'shop-001.json',
      'shop-002.json',
      'shop-003.json',
      'summary.html',
      'summary.md',
      'summary.txt',
    ]);
    const alone = await plan({ files: [at('sites/depot')], current: [at('base/sites/depot')] });
    expect(JSON.parse(readFileSync(at('plans/depot.json'), 'utf8')).digest).toBe(alone.digest);
  });

  test.each([
    ['another image', 'shop-003.yaml', 'kube-1-34', 'kube-1-34-test', /osImageURL: .* → ".*kube-1-34-test/],
    ['a new password', 'hardware.csv', 'first-password', 'second', /Update 1 host/],
    ['a host fewer', 'hardware.csv', /^shop-003-web-02.*\n/m, '', /host-not-listed|spare-not-listed/],
  ])('names the one site with %s', async (_, file, from, to, difference) => {
    const site = checkout(3);
    site.edit(`sites/shop-003/${file}`, from, to);
    const [usual, odd] = await foldsOf(await site.plan());
    expect([usual.sites, odd.sites]).toEqual([['shop-001', 'shop-002'], ['shop-003']]);
    expect(odd.remarks[0]).toMatch(difference);
  });

  test("does not take each site's own mirror and new hosts for a difference", async () => {
    const change = (each) => ({
      ...upgraded(each),
      hosts: [...each.hosts, { name: `${each.clusters[0].name}-new`, labels: 'type=web' }],
    });
    const site = checkout(2, { change });
    for (const [index, name] of shopNames(2).entries())
      for (const side of ['.', 'base'])
        site.edit(`${side}/sites/${name}/${name}.yaml`, 'images.example.com', `192.0.2.${index + 1}`);
    expect(await foldsOf(await site.plan())).toHaveLength(1);
  });

  test('takes a new address for a difference, even if the old one begins with it', async () => {
    const site = checkout(2);
    for (const [name, address] of [
      ['shop-001', '192.0.2.1'],
      ['shop-002', '192.0.2.12'],
    ]) {
      site.edit(`base/sites/${name}/${name}.yaml`, 'images.example.com', '192.0.2.123');
      site.edit(`sites/${name}/${name}.yaml`, 'images.example.com', address);
    }
    expect(await foldsOf(await site.plan())).toHaveLength(2);
  });

  test("does not take a site's number for a count or a version", async () => {
    const site = checkout(3);
    for (const [index, name] of ['1', '34', '7'].entries())
      site.edit('fleet.yaml', `name: shop-00${index + 1}`, `name: "${name}"`);
    expect(await foldsOf(await site.plan())).toHaveLength(1);
  });

  test('shows sites that match as one, whether their names are numbers or not', async () => {
    const site = checkout(2, { change: (each) => each });
    site.edit('fleet.yaml', 'name: shop-001', 'name: "1"');
    expect(await foldsOf(await site.plan())).toHaveLength(1);
  });

  test('calls a site that cannot be read unknown, plans the others, and removes its old plan', async () => {
    const { at, run, edit } = checkout(3);
    await run('plan fleet.yaml --current base --out plans');
    edit('sites/shop-002/shop-002.yaml', 'kind: Cluster', 'kind: [Cluster');
    edit('sites/shop-003/shop-003.yaml', 'count: 1', 'cout: 1');
    const { code, stdout } = await run('plan fleet.yaml --current base --out plans');
    expect(code).toBe(1);
    expect(stdout).toMatch(/1 with changes, 1 blocked and 1 unknown/);
    expect(stdout).toContain('Up to 4 hosts at 1 site\n');
    expect(stdout).toMatch(/Unknown: sites\/shop-002\/shop-002.yaml:\d+/);
    expect(['shop-001', 'shop-002'].map((name) => existsSync(at(`plans/${name}.json`)))).toEqual([
      true,
      false,
    ]);
  });

  test('compares a site that is pointed at other files with those that it had', async () => {
    const site = checkout(2);
    for (const side of ['.', 'base'])
      cpSync(site.at('sites/shop-001'), site.at(`${side}/next`), { recursive: true });
    cpSync(site.at('fleet.yaml'), site.at('base/fleet.yaml'));
    const { digest } = await site.plan();
    site.edit('fleet.yaml', 'sites/shop-001', 'next');
    expect((await site.plan()).digest).toBe(digest);
  });

  test('takes a site that names no context to have one of its own name', async () => {
    const { stdout, code } = await checkout(2).run('plan fleet.yaml');
    expect([code, stdout]).toEqual([1, expect.stringMatching(/2 unknown.*2 sites alike/s)]);
    expect(stdout).not.toMatch(/No changes|matching/);
  });

  test("has one digest, which covers each plan and the Fleet's limits, wherever the files lie", async () => {
    const [site, copy] = [checkout(2), checkout(2)];
    const { digest } = await site.plan();
    expect((await copy.plan()).digest).toBe(digest);
    copy.edit('fleet.yaml', 'spec:', 'spec:\n  maxFailures: 1');
    site.edit('sites/shop-002/hardware.csv', 'type=web', 'type=web|rack=a');
    expect(new Set([digest, (await copy.plan()).digest, (await site.plan()).digest]).size).toBe(3);
  });

  test('refuses a folder in which a plan or a limit was swapped, and overwrites nothing but plans', async () => {
    const site = checkout(2);
    const [fleet, folder] = [await site.plan(), site.at('plans')];
    await writeFleetPlan(folder, fleet);
    expect((await readFleetPlan(folder)).digest).toBe(fleet.digest);
    writeFileSync(site.at('plans/shop-002.json'), readFileSync(site.at('plans/shop-001.json')));
    await expect(readFleetPlan(folder)).rejects.toMatchObject({ code: 'plan-altered' });
    site.edit('plans/fleet.index', '"maxFailures": 0', '"maxFailures": 9');
    await expect(readFleetPlan(folder)).rejects.toThrow('index was changed');
    writeFileSync(site.at('plans/shop-002.json'), '{"mine": true}');
    await expect(writeFleetPlan(folder, fleet)).rejects.toThrow('this is not a plan');
    writeFileSync(site.at('summary.md'), 'My notes');
    await expect(writeFleetPlan(site.at('.'), fleet)).rejects.toThrow("this is not a fleet's summary");
  });

  test.each([
    [{ paralel: 2 }, /fleet.yaml:\d+: spec: unknown field paralel; the nearest is parallel/],
    [
      { waves: [['shop-01']] },
      /fleet.yaml:\d+: spec.waves\[0\]: shop-01 is not a site; the nearest is shop-001/,
    ],
    [{ sites: [{ name: '../up', files: ['a'] }] }, /sites\[0\].name: expected a name/],
    [{ sites: ['a', 'A'].map((name) => ({ name, files: 'a' })) }, /A is listed twice/],
  ])('refuses a Fleet with %j', async (spec, message) => {
    const site = checkout(1);
    writeFileSync(site.at('fleet.yaml'), fleetText([{ name: 'shop-001', files: ['sites/shop-001'] }], spec));
    await expect(site.plan()).rejects.toThrow(message);
  });

  test('refuses a site that has lost its dash, which would hide the one before it', async () => {
    const site = checkout(2);
    site.edit('fleet.yaml', '- name: shop-002', '  name: shop-002');
    await expect(site.plan()).rejects.toThrow('fleet.yaml:10: name has another value at line 7');
  });

  test('keeps a reason as text, and Markdown within its limit', async () => {
    const fleet = await checkout(2).plan();
    const unknown = shopNames(150).map((name, index) => ({
      name: `far-${name}`,
      unknown: `<script>x${index}</script> @all \x1b[2J`,
    }));
    const findings = [{ severity: 'warning', code: 'data-loss-accepted', message: 'It loses data.' }];
    const losing = { name: 'depot', plan: { ...fleet.sites[0].plan, findings } };
    const crowded = { ...fleet, sites: [...fleet.sites, ...unknown, losing] };
    const [text, markdown, page] = await Promise.all(
      ['text', 'markdown', 'html'].map((format) => renderFleetPlan(crowded, format, { maxLength: 8000 })),
    );
    expect([text.includes('\x1b'), /<script>x| @all/.test(markdown), page.includes('<script>x')]).toEqual([
      false,
      false,
      false,
    ]);
    expect(markdown.length).toBeLessThanOrEqual(8000);
    expect(markdown).toMatch(/far-shop-001\.\.far-shop-150.*Left out to fit/s);
    expect(markdown).toContain('data-loss-accepted: depot');
  });
});

describe('fleet apply', () => {
  /** Rehearses, with a host that never boots at each of the failing sites. */
  async function rehearsed(fleet, { failing = [], ...options } = {}) {
    const events = [];
    const forSite = (site) =>
      failing.includes(site)
        ? { faults: [{ fault: 'dead-bmc', host: `${site}-cp-02` }], hostTimeout: 30 * MINUTE }
        : {};
    const onEvent = (event) => {
      events.push(event);
      options.onEvent?.(event);
    };
    const results = await applyFleet(fleet, { ...options, rehearse: true, forSite, onEvent });
    return { events, outcomes: results.map(({ outcome }) => outcome).join(' '), results };
  }

  test('goes canary first, then in widening waves, no more than `parallel` at a time', async () => {
    const site = checkout(8, { spec: { waves: [['shop-005']], parallel: 2 } });
    rmSync(site.at('sites/shop-008'), { recursive: true });
    const { events, outcomes } = await rehearsed(await site.plan());
    expect(outcomes).toBe(`${'done '.repeat(7)}unknown`);
    const waves = events
      .filter(({ type }) => type === 'wave-started')
      .map(({ sites }) => sites.map((name) => name.at(-1)).join(''));
    expect(waves).toEqual(['5', '12', '3467']);
    let [running, most] = [0, 0];
    for (const { type } of events) {
      running += { 'run-started': 1, 'site-ended': -1 }[type] ?? 0;
      most = Math.max(most, running);
      if (type === 'wave-started') expect(running).toBe(0);
    }
    expect(most).toBe(2);
  });

  test.each([
    [0, ['shop-002'], 'done halted not-started not-started'],
    [1, ['shop-002'], 'done halted done done'],
    [1, ['shop-001'], 'halted not-started not-started not-started'],
  ])('with maxFailures %i and %j failing, ends %s', async (maxFailures, failing, outcomes) => {
    const fleet = await checkout(4, { spec: { parallel: 1, maxFailures } }).plan();
    expect((await rehearsed(fleet, { failing })).outcomes).toBe(outcomes);
  });

  test('goes no further than a canary that is unknown, or that parks', async () => {
    const site = checkout(2, { spec: { waves: [['shop-001']] } });
    expect((await rehearsed(await site.plan(), { window: 30 * MINUTE })).outcomes).toBe('parked not-started');
    rmSync(site.at('sites/shop-001'), { recursive: true });
    expect((await rehearsed(await site.plan())).outcomes).toBe('unknown not-started');
  });

  test('refuses plans from files, and rehearses them', async () => {
    const { run } = checkout(2);
    await run('plan fleet.yaml --current base --out plans');
    expect(await run('apply plans --auto-approve')).toMatchObject({ code: 4 });
    expect(await run('apply plans --rehearse --digest 00')).toMatchObject({ code: 4 });
    expect(await run('apply plans --rehearse')).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/shop-002 +done.*2 done\./s),
    });
  });

  test('tells --notify which site each event is of', async () => {
    const { at, run } = checkout(2);
    await run('plan fleet.yaml --current base --out plans');
    const script = '#!/bin/sh\n[ "$REFIT_EVENT" != run-ended ] || echo "$REFIT_SITE" >> ended\n';
    writeFileSync(at('tell'), script, { mode: 0o755 });
    await run('apply plans --rehearse --notify ./tell');
    expect(readFileSync(at('ended'), 'utf8')).toBe('shop-001\nshop-002\n');
  });

  test('notifies of a site whose run cannot begin', async () => {
    const heard = [];
    const results = await applyFleet(await checkout(1).plan(), {
      rehearse: true,
      forSite: () => ({ current: ['nowhere'], notify: (event) => heard.push(event) }),
    });
    expect(results).toMatchObject([{ outcome: 'failed' }]);
    expect(heard).toMatchObject([{ type: 'run-ended', outcome: 'halted', message: results[0].message }]);
  });

  test('the live view fits the screen with 200 sites at work', async () => {
    const fleet = await checkout(1).plan();
    const sites = shopNames(200).map((name) => ({ ...fleet.sites[0], name }));
    const panel = new FleetPanel({ ...fleet, sites });
    const step = fleet.sites[0].plan.steps[0].id;
    for (const { name } of sites.slice(0, 150))
      panel.update({ at: '', type: 'step-started', step, site: name });
    panel.update({ at: '', type: 'site-ended', site: 'shop-001', outcome: 'halted', message: '' });
    const lines = panel.lines(22);
    expect([lines.length, lines[1], lines.at(-1)]).toEqual([
      22,
      '1 halted, 149 running and 50 waiting',
      '  and 130 more sites at work',
    ]);
  });
});
