import { Kind, KNOWN_KINDS, KubeadmKind, Metal3Kind, TinkerbellKind } from '../kube/kinds.js';
import { Annotation } from '../kube/names.js';
import { type ResourceType, typeKey } from '../kube/objects.js';
import { memoized } from '../support/memoized.js';
import { isSecretName } from './text.js';

/** A position in an object, which decides what is hidden there. A list's items have the list's place. */
export interface Place {
  /** How a string is treated here. */
  readonly text:
    | 'kept'
    /** All but the secrets of a URL. */
    | 'readable'
    /** Readable if it is one word. */
    | 'word'
    /** Readable if it is a small number, a quantity, a version or an address. */
    | 'amount'
    | 'hidden'
    /** A Tinkerbell workflow, as YAML. */
    | 'workflow'
    /** What a controller said, which may quote hidden text. */
    | 'message'
    /** A copy of an object or of its settings, as JSON. */
    | 'copy';
  /** The place of a field of an object here. */
  at(field: string): Place;
}

function place(text: Place['text'], at: (field: string) => Place): Place {
  return { text, at: memoized(at) };
}

/** Labels choose hosts and field sets describe ownership. Neither holds a secret, whatever its keys are called. */
export const PUBLIC: Place = { text: 'kept', at: () => PUBLIC };

/** Commands, contents and the like. Any word of them can be a secret. */
export const FREE_TEXT: Place = { text: 'hidden', at: () => FREE_TEXT };

/** In a structure that refit knows, a field is readable unless it is one for free text. */
export const KNOWN: Place = place('readable', (field) => fixedPlace(field) ?? secretPlace(field) ?? KNOWN);

/** Anywhere else a field is hidden, unless its name says that it holds a name, a path or the like. */
export const UNKNOWN: Place = place('amount', (field) => {
  const word = NAMING.test(lastWordOf(field)) ? WORD : UNKNOWN;
  return (
    fixedPlace(field) ?? secretPlace(field) ?? imagePlace(field) ?? (field === 'data' ? FREE_TEXT : word)
  );
});

const WORD: Place = { text: 'word', at: UNKNOWN.at };
const SECRET: Place = { text: 'hidden', at: UNKNOWN.at };
const MESSAGE: Place = { text: 'message', at: UNKNOWN.at };
const COPY: Place = { text: 'copy', at: UNKNOWN.at };
const WORKFLOW: Place = { text: 'workflow', at: UNKNOWN.at };

/** As a map, these are the flags of Kubernetes' components. A plain list is another program's, and is hidden. */
const FLAGS: Place = { text: 'hidden', at: KNOWN.at };

const IMAGE: Place = place('word', (field) => (/^(url|uri)$/i.test(field) ? WORD : UNKNOWN.at(field)));

/** A patch can put a variable anywhere, so fewer names make it readable than for a field. */
export const VARIABLE: Place = place('amount', (field) => {
  if (isSecretName(field)) return FREE_TEXT;
  const word = /^(version|tag|repository|disk)s?$/.test(lastWordOf(field)) ? WORD : VARIABLE;
  const fixed = fixedPlace(field);
  // A variable called `worker` or `message` is not the field of that name.
  if (fixed && fixed !== KNOWN && fixed !== MESSAGE) return fixed;
  return /^(from|definitionFrom)$/.test(field) ? KNOWN : (imagePlace(field) ?? word);
});

/** The settings of Tinkerbell's actions that are not secret. */
const ACTION_SETTINGS =
  /^(IMG_URL|IMAGE_URL|ARCHIVE_URL|DEST_DISK|BLOCK_DEVICE|DEST_PATH|FS_TYPE|ARCHIVE_TYPE|KERNEL_PATH|INITRD_PATH|CHROOT|UID|GID|MODE|DIRMODE)$/;

const ENVIRONMENT: Place = place('hidden', (name) => (ACTION_SETTINGS.test(name) ? WORD : FREE_TEXT));

/** The domains whose annotations are settings for a controller. */
const CONTROLLERS =
  /(^|\.)(kubernetes\.io|k8s\.io|x-k8s\.io|amazonaws\.com|tinkerbell\.org|metal3\.io|fluxcd\.io|argoproj\.io|helm\.sh|cert-manager\.io)\//;

/** A control plane's controller records on each Machine the settings that it was built with, commands and all. */
const RECORDED_SETTINGS = /(^|\.)controlplane\.cluster\.x-k8s\.io\/.*-config(uration)?$/;

const ANNOTATIONS: Place = place('hidden', (name) => {
  // refit's own annotations hold the names of fields, and never their values.
  if (name.startsWith('refit.dev/')) return PUBLIC;
  if (name === Annotation.lastApplied || RECORDED_SETTINGS.test(name)) return COPY;
  if (name.endsWith('/conversion-data')) return FREE_TEXT;
  return CONTROLLERS.test(name) ? KNOWN : UNKNOWN.at(name);
});

/** Fields that mean the same wherever they stand. The first that matches counts. */
const FIXED: [RegExp, Place][] = [
  [/^(labels|matchLabels|matchExpressions|managedFields|ownerReferences|taints|tolerations)$/, PUBLIC],
  [/^(hardware|host|node)(Selector|Affinity)$/, PUBLIC],
  [/^(content|passwd)From$|^enabledIf$/, PUBLIC],
  [/^annotations$/, ANNOTATIONS],
  [/^variables$/, VARIABLE],
  [/^templateOverride$/, WORKFLOW],
  [/^(message|failureMessage|errorMessage)$/, MESSAGE],
  [/^(env|environment)$|^(extra|additional)Envs?$/, ENVIRONMENT],
  [/^(kubelet|apiServer)?[eE]xtraArgs$/, FLAGS],
  [/^(commands?|args|contents?|script|mounts|on-timeout|on-failure|stringData|binaryData)$/, FREE_TEXT],
  [/[a-z]Commands?$|^(user|vendor)[dD]ata$|^(auditPolicyContent|bootKernelParameters)$/, FREE_TEXT],
  // What a BMC's RPC provider or the kubelet sends with a request, and a virtual CD's address.
  [/^(staticHeaders|httpHeaders|customRequestPayload|staticPodURLHeader|mediaURL)$/, FREE_TEXT],
  [/^(kubeadmConfigSpec|kubeConfig|tasks|bottlerocketCustom\w+|helmValues|settings)$/, UNKNOWN],
  [/^(cluster|init|join)Configuration$|^(metadata|conditions|ntp|nodeRegistration)$|[rR]efs?$/, KNOWN],
  [/^(name|sudo|sshAuthorizedKeys|worker|volumes|pid|providerID|from)$/, KNOWN],
];

/** The last word of a field that names something. */
const NAMING = new RegExp(
  `^(${[
    'name|namespace|kind|version|group|class|type|tag|repository|registry|format|encoding|label|selector',
    'path|dir|file|socket|device|disk|filesystem|fs|partition|owner|permission|shell',
    'policy|strategy|mode|level|console|phase|role|arch|cni|driver|provider|flavor|pool',
    'host|hostname|address(es)?|ip|cidr|subnet|gateway|domain|endpoint|server|san|port|interface|zone',
    'timeout|period|interval|ttl|size',
  ].join('|')})s?$`,
);

function lastWordOf(field: string): string {
  return (/(?:[A-Z]?[a-z0-9]+|[A-Z0-9]+s?)$/.exec(field.slice(-32))?.[0] ?? '').toLowerCase();
}

const fixedPlace = (field: string) => FIXED.find(([pattern]) => pattern.test(field))?.[1];
const secretPlace = (field: string) => (isSecretName(field) ? SECRET : undefined);
const imagePlace = (field: string) =>
  /(images?|(image|img|iso)[-_]?ur[il]|checksum)$/i.test(field) ? IMAGE : undefined;

const KNOWN_GROUPS = /^((clusterctl\.)?cluster\.x-k8s\.io|distro\.eks\.amazonaws\.com|refit\.dev)$/;

const UNKNOWN_KINDS = [
  KubeadmKind.bootstrapTemplate,
  Kind.secret,
  Kind.configMap,
  TinkerbellKind.workflow,
  Metal3Kind.cluster,
  Metal3Kind.machine,
  Metal3Kind.machineTemplate,
].map(typeKey);
const READABLE_KINDS = new Set(KNOWN_KINDS.map(typeKey).filter((key) => !UNKNOWN_KINDS.includes(key)));

/** A data template's `networkData` names interfaces and pools. Its `metaData` can hold anything. */
const DATA_TEMPLATE_SPEC = place('amount', (field) => (field === 'networkData' ? KNOWN : UNKNOWN.at(field)));
const DATA_TEMPLATE = place('amount', (field) => (field === 'spec' ? DATA_TEMPLATE_SPEC : UNKNOWN.at(field)));

/** The place of an object itself. */
export function placeOfKind(type: ResourceType): Place {
  const key = typeKey(type);
  if (key === typeKey(Kind.crd)) return PUBLIC;
  if (key === typeKey(Metal3Kind.dataTemplate)) return DATA_TEMPLATE;
  return READABLE_KINDS.has(key) || KNOWN_GROUPS.test(type.group) ? KNOWN : UNKNOWN;
}

export function placeAlong(start: Place, fields: readonly string[]): Place {
  return fields.filter((field) => !/^(\d*|-)$/.test(field)).reduce((outer, field) => outer.at(field), start);
}

/** Where a class's JSON patch puts its value. */
export function placeOfPointer(pointer: string): Place {
  const fields = pointer.split('/').map((field) => field.replaceAll('~1', '/').replaceAll('~0', '~'));
  return placeAlong(UNKNOWN, fields);
}
