import { EKSA_NAMESPACE, EksaKind, Kind } from '../../../kube/kinds.js';
import { isType, type KubeObject, type ObjectRef, refOf } from '../../../kube/objects.js';
import { Mark } from '../../../model/marks.js';
import { distributionRef, type PinnedFile } from '../../../model/release.js';
import { systemNetwork } from '../../../observe/clusterctl.js';
import { shortDigest } from '../../../plan/digest.js';
import type { StepOf } from '../../../plan/step.js';
import type { PinnedRelease } from '../../../plan/steps/providers.js';
import { asObject } from '../../../plan/write.js';
import type { JsonObject } from '../../../support/json.js';
import type { Run } from '../../handler.js';
import { placeComponents } from '../providers/placement.js';
import { standIns } from '../providers/stand-ins.js';

export type Install = StepOf<'release.install'>;

export function installationOf({ to, controller }: Install, { plan }: Run) {
  const stamp = `${to} ${shortDigest(plan.digest)}`;
  const placement = {
    namespace: EKSA_NAMESPACE,
    relocate: false,
    labels: {},
    annotations: { [Mark.release]: stamp },
  };
  return { ...placement, title: `EKS Anywhere ${to}`, stamp, release: controller };
}

/** Loads the code that reads a release, which most runs do not need. */
async function reader(run: Run) {
  const [{ readPinnedFile }, documents] = await Promise.all([
    import('../../../repository/release/files.js'),
    import('../../../repository/release/documents.js'),
  ]);
  const { releaseDirectory: directory = run.plan.context.releaseDirectory, clusterctl } = run.options;
  const source = { directory, network: clusterctl?.network ?? systemNetwork() };
  return { ...documents, read: (file: PinnedFile) => readPinnedFile(file, source) };
}

/** A provider or cert-manager that comes with a release. */
export async function fetchBundled(
  label: string,
  { digest, bundled }: Required<Pick<PinnedRelease, 'digest' | 'bundled'>>,
  run: Run,
) {
  const { read, renderPart } = await reader(run);
  return renderPart(await read({ reference: bundled.reference, digest }), label, bundled).objects;
}

interface Content {
  /** CRDs first, and the Deployment last. */
  components: KubeObject[];
  /** Written as they are published, since the controller checks their signatures. */
  objects: KubeObject[];
}

/** What the step writes besides its `writes`. It is fetched once a run, before the first write. */
export function contentOf(step: Install, run: Run): Promise<Content> {
  return run.once(`content of ${step.id}`, () =>
    run.simulated ? simulatedContent(step, run) : fetchContent(step, run),
  );
}

function rankOf(object: KubeObject): number {
  if (isType(object, Kind.namespace) || isType(object, Kind.crd)) return 0;
  return isType(object, Kind.deployment) ? 2 : 1;
}

async function fetchContent(step: Install, run: Run): Promise<Content> {
  const { read, renderController, bundlesIn, definitionsIn, distributionIn } = await reader(run);
  const { digest, bundled } = step.controller;
  const [controller, bundles, definitions, distributions] = await Promise.all([
    read({ reference: bundled?.reference ?? '', digest }).then(renderController),
    read(step.bundles.file).then(bundlesIn),
    Promise.all(step.definitions.map((file) => read(file).then(definitionsIn))),
    Promise.all(step.distributions.map(({ file }) => read(file).then(distributionIn))),
  ]);
  const all = [...controller.objects, ...definitions.flat()];
  const components = placeComponents(all, installationOf(step, run), await run.api.discover());
  return {
    components: components.sort((a, b) => rankOf(a) - rankOf(b)),
    objects: [...distributions, bundles],
  };
}

/** All that the simulated controller reads of a release is each minor's version. */
async function simulatedContent(step: Install, run: Run): Promise<Content> {
  const versionsBundles = step.distributions.map(({ minor, name, version }) => ({
    kubeVersion: minor,
    eksD: { name, kubeVersion: version.split('-')[0], channel: minor.replace('.', '-') },
  }));
  const standIn = (ref: ObjectRef, spec: JsonObject) => asObject({ ...ref, version: 'v1alpha1' }, { spec });
  return {
    components: await standIns(installationOf(step, run), run),
    objects: [
      ...step.distributions.map(({ name }) => standIn(distributionRef(name), {})),
      standIn(refOf(EksaKind.bundles, EKSA_NAMESPACE, step.bundles.name), { versionsBundles }),
    ],
  };
}
