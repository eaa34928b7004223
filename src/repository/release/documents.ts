import * as z from 'zod';
import { parseYaml } from '../../inputs/yaml.js';
import { EKSA_NAMESPACE, EksaKind, Kind } from '../../kube/kinds.js';
import { isType, type KubeObject, type ResourceType } from '../../kube/objects.js';
import { CERT_MANAGER, isReleaseVersion } from '../../model/provider.js';
import { kubeObjectSchema } from '../../model/snapshot.js';
import { parseImage } from '../../support/image.js';
import { type Components, renderComponents } from '../components.js';
import type { ReleaseFile } from '../repository.js';
import { FileFault } from './files.js';

const text = z.string().default('');
const artifact = z.object({ uri: z.string().min(1), imageDigest: z.string().optional() });
const image = z.object({ uri: z.string().optional() }).optional();
const version = z.string().refine(isReleaseVersion, 'expected a version such as v1.2.3');

const manifestSchema = z.object({
  spec: z.object({
    releases: z.array(
      z.object({ version: z.string(), bundleManifestUrl: text, date: text, gitCommit: text }),
    ),
  }),
});

const provider = z.object({ version, components: artifact, controller: image, kubeProxy: image });

const entrySchema = z.object({
  kubeVersion: z.string(),
  eksD: z.object({
    name: z.string(),
    channel: z.string(),
    kubeVersion: z.string(),
    components: z.string(),
    manifestUrl: z.string(),
  }),
  upgrader: z.object({ upgrader: image }).optional(),
});

const managementSchema = z.object({
  eksa: z.object({ version: text, components: artifact }),
  certManager: z.object({
    version,
    manifest: artifact,
    controller: image,
    cainjector: image,
    webhook: image,
  }),
  clusterAPI: provider,
  bootstrap: provider,
  controlPlane: provider,
  etcdadmBootstrap: provider,
  etcdadmController: provider,
  tinkerbell: provider,
});

/** Management components come from the first entry. */
const bundlesSchema = z.object({
  spec: z.object({ versionsBundles: z.tuple([entrySchema.extend(managementSchema.shape)], entrySchema) }),
});

function parsed<Value>(schema: z.ZodType<Value>, value: unknown, what: string): Value {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  throw new FileFault(
    `${what}: ${issue?.path.join('.') || 'the file'}: ${issue?.message}. Download it again.`,
  );
}

export function releasesIn({ text, origin, reference }: ReleaseFile) {
  return parsed(manifestSchema, parseYaml(text, origin)[0], `${reference} is not a release manifest`).spec
    .releases;
}

/** The objects of a file that holds one kind, as they are written to the cluster. */
function objectsIn(
  { text, origin, reference }: ReleaseFile,
  type: ResourceType,
): [KubeObject, ...KubeObject[]] {
  const object = kubeObjectSchema.refine((each) => isType(each, type), `expected a ${type.kind}`);
  const namespace = type === Kind.crd ? undefined : EKSA_NAMESPACE;
  const placed = object.transform(
    ({ metadata: { name, labels, annotations }, ...content }): KubeObject => ({
      ...content,
      metadata: { name, namespace, labels, annotations },
    }),
  );
  return parsed(z.tuple([placed], placed), parseYaml(text, origin), `${reference} holds no ${type.kind}`);
}

export const bundlesIn = (file: ReleaseFile) => objectsIn(file, EksaKind.bundles)[0];
export const distributionIn = (file: ReleaseFile) => objectsIn(file, EksaKind.eksdRelease)[0];
export const definitionsIn = (file: ReleaseFile) => objectsIn(file, Kind.crd);

/** One part that a release installs from a manifest. */
export interface Part {
  version: string;
  address: string;
  /** By the name that the manifest gives an image, the release's own build of it. */
  images: Record<string, string>;
}

/** The names are those of pkg/executables/config/clusterctl.yaml. */
function part(
  version: string,
  { uri }: { uri: string },
  images: Record<string, z.infer<typeof image>>,
): Part {
  const named = Object.entries(images).flatMap(([name, each]) => (each?.uri ? [[name, each.uri]] : []));
  return { version, address: uri, images: Object.fromEntries(named) };
}

export function readBundles(bundles: KubeObject) {
  const entries = parsed(bundlesSchema, bundles, `Bundles/${bundles.metadata.name} cannot be installed`).spec
    .versionsBundles;
  const [{ eksa, certManager, tinkerbell, ...first }] = entries;
  const of = ({ version, components, controller, kubeProxy }: z.infer<typeof provider>, name: string) =>
    part(version, components, { [name]: controller, 'kube-rbac-proxy': kubeProxy });
  const parts = new Map([
    [
      CERT_MANAGER,
      part(certManager.version, certManager.manifest, {
        'cert-manager-controller': certManager.controller,
        'cert-manager-cainjector': certManager.cainjector,
        'cert-manager-webhook': certManager.webhook,
      }),
    ],
    ['cluster-api', of(first.clusterAPI, 'cluster-api-controller')],
    ['bootstrap-kubeadm', of(first.bootstrap, 'kubeadm-bootstrap-controller')],
    ['control-plane-kubeadm', of(first.controlPlane, 'kubeadm-control-plane-controller')],
    ['bootstrap-etcdadm-bootstrap', of(first.etcdadmBootstrap, 'etcdadm-bootstrap-provider')],
    ['bootstrap-etcdadm-controller', of(first.etcdadmController, 'etcdadm-controller')],
    ['infrastructure-tinkerbell', part(tinkerbell.version, tinkerbell.components, {})],
  ]);
  return { entries, parts, controller: part(eksa.version, eksa.components, {}) };
}

/** All that upstream's CLI sets: see `EnvMap` in pkg/providers/tinkerbell/tinkerbell.go. */
const VARIABLES = { TINKERBELL_IP: 'IGNORED', KUBEADM_BOOTSTRAP_TOKEN_TTL: '120m' };

/** Renders a provider or cert-manager as upstream's CLI does, whatever the environment and clusterctl.yaml hold. */
export function renderPart(
  file: ReleaseFile,
  label: string,
  { images, gates = [] }: Pick<Part, 'images'> & { gates?: string[] },
): Components {
  const overrides = Object.entries(images).map(([name, reference]) => {
    const { repository, tag } = parseImage(reference) ?? {};
    return [`${label}/${name}`, { repository, tag }] as const;
  });
  const { objects, release } = renderComponents(file, label, {
    variables: { ...VARIABLES, ...Object.fromEntries(gates.map((name) => [name, 'true'])) },
    images: new Map(overrides),
  });
  const bundled = { reference: file.reference, images, gates: gates.length > 0 ? gates : undefined };
  return { objects, release: { ...release, bundled } };
}

/** The controller's manifest has no variables, and names its own image. */
export function renderController(file: ReleaseFile): Components {
  const { objects, release } = renderComponents(file, 'the controller', { images: new Map() });
  return { objects, release: { ...release, bundled: { reference: file.reference, images: {} } } };
}
