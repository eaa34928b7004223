// Cluster API's controllers with a stand-in for an extension, which the simulator lacks. It can update any bootstrap
// setting in place, and as an external patch it sets the workers' image from a variable.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect } from 'vitest';
import { Kind } from '../../../src/kube/kinds.js';
import { playAll } from '../play.js';
import { realClusterApi } from '../real/backend.js';
import { clusterApiManagers, startManagers } from '../real/managers.js';
import { bootstrap, give, optional, theClass } from './edits.js';
import { plain, topology } from './starts.js';
import { inVersion } from './versions.js';

const HOOKS_API = 'hooks.runtime.cluster.x-k8s.io/v1alpha1';
const UPDATE_TIME = 20_000;

/** When each Machine's update began, and whether the controller has been told that it is over. */
const updates = new Map();

const replacing = (path: string, value) => ({
  patchType: 'JSONPatch',
  patch: btoa(JSON.stringify([{ op: 'replace', path, value }])),
});
const toDesired = (part) => replacing('/spec', part.spec);

const ANSWERS = {
  DiscoverVariables: () => ({ variables: [optional('image', { type: 'string' })] }),
  GeneratePatches({ variables, items }) {
    const image = variables.find(({ name }) => name === 'image').value;
    const ofWorkers = items.filter(
      ({ holderReference, object }) =>
        holderReference.kind === 'MachineDeployment' && object.kind === 'DockerMachineTemplate',
    );
    return {
      items: ofWorkers.map(({ uid }) => ({ uid, ...replacing('/spec/template/spec/customImage', image) })),
    };
  },
  CanUpdateMachine: ({ desired }) => ({ bootstrapConfigPatch: toDesired(desired.bootstrapConfig) }),
  CanUpdateMachineSet: ({ desired }) => ({
    bootstrapConfigTemplatePatch: toDesired(desired.bootstrapConfigTemplate),
  }),
  UpdateMachine({ desired }) {
    const { name } = desired.machine.metadata;
    const { began = Date.now() } = updates.get(name) ?? {};
    const isOver = Date.now() > began + UPDATE_TIME;
    updates.set(name, { began, isOver });
    return { retryAfterSeconds: isOver ? 0 : 5 };
  },
};

const handlers = Object.keys(ANSWERS).map((hook) => ({
  name: hook.toLowerCase(),
  requestHook: { apiVersion: HOOKS_API, hook },
}));

let management;
let extension;
beforeAll(async () => {
  management = await startManagers(clusterApiManagers(undefined, 'RuntimeSDK=true,InPlaceUpdates=true'));
  const { api, certificate, clusterApi } = management;
  if (clusterApi !== 'v1beta2') return;
  extension = createServer(certificate, async (request, response) => {
    const body = await json(request);
    const hook = body.kind.replace(/Request$/, '');
    const answer = ANSWERS[hook]?.(body) ?? { handlers };
    response.end(
      JSON.stringify({ apiVersion: HOOKS_API, kind: `${hook}Response`, status: 'Success', ...answer }),
    );
  });
  await once(extension.listen(0, '127.0.0.1'), 'listening');
  const clientConfig = {
    url: `https://127.0.0.1:${extension.address().port}`,
    caBundle: btoa(certificate.cert),
  };
  const type = { apiVersion: `${Kind.extension.group}/v1beta2`, kind: Kind.extension.kind };
  await api.write({
    verb: 'create',
    object: { ...type, metadata: { name: 'updater' }, spec: { clientConfig } },
  });
  while (!(await api.list(Kind.extension))[0].status?.handlers) await sleep(500);
});
afterAll(async () => {
  await management?.stop();
  extension?.close();
});

const external = {
  generatePatchesExtension: 'generatepatches.updater',
  discoverVariablesExtension: 'discovervariables.updater',
};
const allAreOver = () => expect([...updates.values()].map(({ isOver }) => isOver)).toEqual([true, true]);

playAll(
  inVersion('v1beta2', [
    {
      name: 'an extension updates all but one worker in place',
      start: plain({ web: 3 }),
      acts: [
        {
          edit: bootstrap({ preKubeadmCommands: ['true'] }),
          expect: {
            gone: ['web'],
            rotated: ['web/bootstrap'],
            findings: ['in-place-possible'],
            also: allAreOver,
          },
        },
      ],
    },
    {
      name: 'an external patch reads a variable',
      start: topology({ web: 1 }, [
        theClass({ patches: [{ name: 'image', external }] }),
        give('image', 'node:2'),
      ]),
      acts: [
        {
          edit: give('image', 'node:3'),
          expect: { gone: ['web'], rotated: ['web/infrastructure'], possible: ['control-plane', 'web'] },
        },
      ],
    },
  ]),
  realClusterApi(() => management),
);
