import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { brotliDecompressSync } from 'node:zlib';
import { expect, onTestFinished, vi } from 'vitest';
import { parse } from 'yaml';
import { readPlan, renderPlan, renderReport } from '../../src/index.js';
import { EksaKind, Kind, KubeadmKind, TinkerbellKind } from '../../src/kube/kinds.js';
import { Annotation } from '../../src/kube/names.js';
import { HOME_NAMESPACE } from '../../src/model/plan-marks.js';
import { REDACTED } from '../../src/secrets/placeholders.js';
import { refit } from '../support/cli.js';
import type { Search } from './search.js';

const WRITTEN = [
  EksaKind.cluster,
  Kind.cluster,
  KubeadmKind.controlPlane,
  Kind.machineDeployment,
  Kind.machineSet,
  Kind.machine,
  KubeadmKind.bootstrapTemplate,
  TinkerbellKind.machineTemplate,
  TinkerbellKind.hardware,
  TinkerbellKind.bmc,
  Kind.secret,
  Kind.deployment,
  Kind.configMap,
  Kind.lease,
];

export function knowKubeconfig({ kubeconfig }, search: Search): void {
  const { token, 'client-key-data': key } = parse(readFileSync(kubeconfig, 'utf8')).users[0].user;
  search.know(`the credentials in ${kubeconfig}`, token ?? key);
}

/** Runs the built CLI against a server, and hands all that refit prints, saves or leaves behind to the search. */
export function operatorOf(server, search: Search, env = {}) {
  const cwd = mkdtempSync(join(tmpdir(), 'refit-secrets-'));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  knowKubeconfig(server, search);
  const read = (file) => readFileSync(join(cwd, file), 'utf8');

  function write(folder, files) {
    mkdirSync(join(cwd, folder), { recursive: true });
    for (const { file, text } of files) writeFileSync(join(cwd, folder, file), text);
  }

  async function run(line: string, code = 0) {
    const result = await refit(line.split(' '), { cwd, env: { KUBECONFIG: server.kubeconfig, ...env } });
    const output = result.stdout + result.stderr;
    expect(result.code, `${line}\n${output.slice(-3000)}`).toBe(code);
    search.read(line, output);
    const [, saved] = /--(?:out|report) (\S+)/.exec(line) ?? [];
    if (saved) search.read(saved, read(saved));
    return output;
  }

  async function readCluster() {
    const objects = (await Promise.all(WRITTEN.map((kind) => server.api.list(kind)))).flat();
    for (const object of objects) {
      const { name, namespace, labels, annotations = {} } = object.metadata;
      const { [Annotation.lastApplied]: _kubectls, ...marks } = annotations;
      const source = `${object.kind}/${name}`;
      search.read(`the metadata of ${source}`, JSON.stringify([name, labels, marks]));
      if (namespace === HOME_NAMESPACE) {
        const packed = Object.values(object.binaryData ?? {});
        search.read(
          source,
          JSON.stringify(object) + packed.map((text) => brotliDecompressSync(Buffer.from(text, 'base64'))),
        );
      } else {
        const decoded = object.kind === 'Secret' ? Object.values(object.data ?? {}).map(atob) : [];
        expect(JSON.stringify([object, decoded]), source).not.toContain(REDACTED);
      }
    }
  }

  /** Marks and the lock are gone when a run ends, so the cluster is also read while it lasts. */
  async function apply(plan: string, flags = '', code = 0) {
    let isOver = false;
    const watching = (async () => {
      while (!isOver) await sleep(2000).then(readCluster);
      await readCluster();
    })();
    const running = run(`apply ${plan} --auto-approve --report run.json ${flags}`.trim(), code).finally(
      () => {
        isOver = true;
      },
    );
    const [output] = await Promise.all([running, watching]);
    for (const format of ['text', 'markdown', 'html']) {
      search.read(
        `the ${format} report`,
        await renderReport(await readPlan(join(cwd, plan)), JSON.parse(read('run.json')), format),
      );
    }
    return output;
  }

  async function plan(flags: string, file = 'plan.json') {
    await run(`plan ${flags} --out ${file} --detailed-exitcode`, 2);
    const made = await readPlan(join(cwd, file));
    for (const format of ['text', 'json', 'markdown', 'html', 'dot']) {
      search.read(`the ${format} view of ${flags}`, await renderPlan(made, format));
    }
    return made;
  }

  /** While `work` lasts, the server refuses to change this object, in words that quote a secret of it. */
  async function refusing({ group, resource, name, namespace, when = 'true', quote }, work) {
    const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'tell-tale' } };
    const rule = {
      apiGroups: [group],
      apiVersions: ['*'],
      operations: ['CREATE', 'UPDATE'],
      resources: [resource],
    };
    const isProbe = "has(object.metadata.labels) && 'probe' in object.metadata.labels";
    const validation = {
      expression: `!(${isProbe} || ${when})`,
      messageExpression: `'will not have ' + ${quote}`,
    };
    const items = [
      {
        ...common,
        kind: 'ValidatingAdmissionPolicy',
        spec: { matchConstraints: { resourceRules: [rule] }, validations: [validation] },
      },
      {
        ...common,
        kind: 'ValidatingAdmissionPolicyBinding',
        spec: { policyName: 'tell-tale', validationActions: ['Deny'] },
      },
    ];
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
    const type = group ? `${resource}.${group}` : resource;
    const probe = () => server.kubectl(['label', '--dry-run=server', '-n', namespace, type, name, 'probe=1']);
    const patience = { timeout: 60_000, interval: 300 };
    await server.kubectl(['create', '-f', '-'], { input });
    await vi.waitFor(() => expect(probe()).rejects.toThrow('will not have'), patience);
    await work();
    await server.kubectl(['delete', '-f', '-'], { input });
    await vi.waitFor(probe, patience);
  }

  return { cwd, write, run, plan, apply, refusing };
}
