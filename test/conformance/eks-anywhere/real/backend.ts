import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeApi } from '../../../../src/kube/api.js';
import { EKSA_NAMESPACE, EksaKind, Kind } from '../../../../src/kube/kinds.js';
import { EksaAnnotation } from '../../../../src/kube/names.js';
import { isType, type KubeObject, refTo } from '../../../../src/kube/objects.js';
import { ActiveFaults, faultInjector } from '../../../../src/simulator/faults.js';
import { Log } from '../../../../src/simulator/log.js';
import { systemClock } from '../../../../src/support/clock.js';
import { SECOND } from '../../../../src/support/duration.js';
import { applyMergePatch } from '../../../../src/support/json.js';
import { worldObjects } from '../../../support/world.js';
import type { Backend, Site } from '../../backend.js';
import { inputFiles } from '../../files.js';
import { QUIET, REAL_PACE, waitingOn } from '../../real/backend.js';
import { nodes } from '../../real/nodes.js';
import { unfinished } from '../../real/rest.js';
import { runStandIns } from '../../real/stand-in.js';
import { type Mirror, watch } from '../../real/watch.js';
import type { Start } from '../../scenario.js';
import { flux, kubectl, writeAll } from '../../writers.js';
import { clusterNameOf } from '../starts.js';
import { hardware, upgraders } from './hardware.js';
import type { EksAnywhere } from './managers.js';
import { belongsTo, clusterTenantOf } from './tenant.js';

const { cluster, datacenterConfig, machineConfig, templateConfig, oidcConfig, awsIamConfig, fluxConfig } =
  EksaKind;
export const SPEC_KINDS = [
  cluster,
  datacenterConfig,
  machineConfig,
  templateConfig,
  oidcConfig,
  awsIamConfig,
  fluxConfig,
];
const STAGGER = 3 * SECOND;
/** How many standstills make a stall, when the controller gives no reason. */
const PATIENCE = 3;
/** The controller looks at a busy cluster every ten seconds, so polling faster would only load the server. */
const PACE = { ...REAL_PACE, pollInterval: 10 * SECOND, shortHostTimeout: 150 * SECOND };

/** EKS Anywhere's controllers. A start must come from `lab`, and can be opened once. */
export function realEksAnywhere(management: () => EksAnywhere): Backend {
  let queue = Promise.resolve();
  return {
    isReal: true,
    open(start) {
      // The controller works on one cluster at a time, and a crowd of new ones starves the API server.
      const turn = queue;
      queue = turn.then(() => sleep(STAGGER));
      return turn.then(() => openSite(management(), start));
    },
  };
}

/** The configs that an object names, and those that they name. */
function configsOf(object: KubeObject, mirror: Mirror): KubeObject[] {
  const refs = JSON.stringify(object.spec).matchAll(/\{"kind":"(\w+Config)","name":"([^"]+)"\}/g);
  const named = [...refs].flatMap(([, kind, name]) => mirror.get({ ...cluster, kind }, name) ?? []);
  return [...new Set(named.flatMap((config) => [config, ...configsOf(config, mirror)]))];
}

/** A Cluster stays `Ready` through a failed pass, so only its generations say that a pass has finished. */
export function isReconciled(live: KubeObject | undefined, mirror: Mirror): boolean {
  if (!live?.status || live.status.reconciledGeneration !== live.metadata.generation) return false;
  const sum = configsOf(live, mirror).reduce((total, { metadata }) => total + metadata.generation, 0);
  return live.status.childrenReconciledGeneration === sum;
}

/** Fails each pass that would give this cluster's workers another machine template, before it has written any. */
async function refuseNewTemplates(api: KubeApi, name: string): Promise<void> {
  const policy = (kind: string, spec: object) =>
    ({ apiVersion: 'admissionregistration.k8s.io/v1', kind, metadata: { name }, spec }) as KubeObject;
  const groups = {
    apiGroups: ['*'],
    apiVersions: ['*'],
    operations: ['UPDATE'],
    resources: ['machinedeployments'],
  };
  const template = 'spec.template.spec.infrastructureRef.name';
  const expression = `object.spec.clusterName != '${name}' || object.${template} == oldObject.${template}`;
  for (const object of [
    policy('ValidatingAdmissionPolicy', {
      matchConstraints: { resourceRules: [groups] },
      validations: [{ expression }],
    }),
    policy('ValidatingAdmissionPolicyBinding', { policyName: name, validationActions: ['Deny'] }),
  ])
    await api.write({ verb: 'create', object });
}

async function openSite(server: EksAnywhere, start: Start): Promise<Site> {
  const name = clusterNameOf(start);
  const api = clusterTenantOf(server.api, name);
  const over = new AbortController();
  const mirror = await watch(server, name, SPEC_KINDS, over.signal);
  const [faults, log, workloads] = [new ActiveFaults(), new Log(), new Map()];
  const share = (before: KubeObject, after: KubeObject) => {
    const object = after ?? before;
    if (belongsTo(name, object)) mirror.see(refTo(object), object, !after);
  };
  server.system.on('change', share);
  mirror.on('change', (before, after) => log.observe(Date.now(), before, after));
  const room = { api, mirror, faults, log, certificate: server.certificate, signal: over.signal };
  const standIns = runStandIns([nodes(workloads), hardware, upgraders(workloads)], room);
  const until = waitingOn(server, mirror, standIns);
  const isAtRest = () => isReconciled(mirror.get(cluster, name), mirror) && unfinished(mirror).length === 0;
  const pause = (paused: string | null) => ({
    metadata: { annotations: { [EksaAnnotation.paused]: paused } },
  });
  const ref = { ...cluster, namespace: name, name };

  const site: Site = {
    files: { objects: start.objects, csv: start.csv },
    api,
    log,
    clock: systemClock,
    pace: PACE,
    faults: {
      ...faultInjector(api, (edit) => edit(faults)),
      failEksaPass: () => refuseNewTemplates(api, name),
    },
    accepted: (object) => object,
    async settle() {
      // One worker serves every cluster, so this one may only be waiting for its turn.
      for (let turn = 0; turn < PATIENCE; turn++) {
        await until(isAtRest, QUIET);
        if (isAtRest() || mirror.get(cluster, name).status?.failureReason) return;
      }
    },
    // Deleting a cluster would cost as much as building it.
    async close() {
      over.abort();
      server.system.off('change', share);
      await standIns;
      if (mirror.get(cluster, name)) await api.write({ verb: 'patch', ref, patch: pause('true') });
      for (const made of mirror.all(Kind.cluster))
        await api.write({ verb: 'patch', ref: refTo(made), patch: { spec: { paused: true } } });
    },
  };

  try {
    // The webhook takes a new self-managed cluster only while it is paused.
    for (const object of await worldObjects({ files: inputFiles(start) })) {
      const paused = isType(object, cluster)
        ? (applyMergePatch(object, pause('true')) as KubeObject)
        : object;
      if (object.metadata.name !== EKSA_NAMESPACE) await api.write({ verb: 'create', object: paused });
    }
    const [refusal] = await writeAll(start.objects, start.flux ? flux : kubectl, site);
    if (refusal) throw new Error(refusal);
    await api.write({ verb: 'patch', ref, patch: pause(null) });
    await site.settle();
    const failure = mirror.get(cluster, name).status?.failureMessage;
    if (!isAtRest()) throw new Error(`${name} was never ready: ${failure ?? unfinished(mirror)}`);
    return site;
  } catch (error) {
    await site.close();
    throw error;
  }
}
