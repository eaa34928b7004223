import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EksaKind, Kind, KubeadmKind } from '../../src/kube/kinds.js';
import { refit, spawnRefit } from '../support/cli.js';
import { marksIn } from '../support/operator.js';

/** An operator at a shell, in a folder of their own that holds these files. */
export function desk(world, files = [], kubeconfig = world.kubeconfig) {
  const cwd = mkdtempSync(join(tmpdir(), 'refit-desk-'));
  for (const { file, text } of files) writeFileSync(join(cwd, file), text);
  const options = { cwd, env: { KUBECONFIG: kubeconfig } };
  return {
    cwd,
    run: (line: string, ...more: string[]) => refit([...line.split(' '), ...more], options),
    start: (line: string, ...more: string[]) => spawnRefit([...line.split(' '), ...more], options),
  };
}

export async function marksOn({ api }) {
  const kinds = [
    EksaKind.cluster,
    KubeadmKind.controlPlane,
    Kind.machineDeployment,
    Kind.machineSet,
    Kind.machine,
  ];
  return marksIn((await Promise.all(kinds.map((kind) => api.list(kind)))).flat());
}
