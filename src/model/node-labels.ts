// The rule is ValidateKubeletFlags in Kubernetes' cmd/kubelet/app/options/options.go, and the
// exceptions are in staging/src/k8s.io/kubelet/pkg/apis/well_known_labels.go.

const RESERVED_DOMAINS = ['kubernetes.io', 'k8s.io'];
const ALLOWED_DOMAINS = ['kubelet.kubernetes.io', 'node.kubernetes.io'];
const ALLOWED_KEYS = [
  'kubernetes.io/arch',
  'kubernetes.io/hostname',
  'kubernetes.io/os',
  'topology.kubernetes.io/region',
  'topology.kubernetes.io/zone',
  'beta.kubernetes.io/arch',
  'beta.kubernetes.io/instance-type',
  'beta.kubernetes.io/os',
  'failure-domain.beta.kubernetes.io/region',
  'failure-domain.beta.kubernetes.io/zone',
];

function isUnder(key: string, domains: string[]): boolean {
  const prefix = key.slice(0, Math.max(0, key.indexOf('/')));
  return domains.some((domain) => prefix === domain || prefix.endsWith(`.${domain}`));
}

/** Whether the kubelet refuses to start when `--node-labels` has this key. */
export function isRefusedByKubelet(key: string): boolean {
  return isUnder(key, RESERVED_DOMAINS) && !isUnder(key, ALLOWED_DOMAINS) && !ALLOWED_KEYS.includes(key);
}

/** What is wrong with a refused key, and what to do. It has no full stop. */
export function whyRefusedByKubelet(key: string): string {
  return (
    `the kubelet does not start with the label ${key}, so a host would be wiped and never join. ` +
    'Use a key outside kubernetes.io and k8s.io, or one under node.kubernetes.io'
  );
}

export const SUBDOMAIN =
  /^(?=.{1,253}$)[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$/;
const LABEL_WORD = /^[a-z0-9](?:[-\w.]{0,61}[a-z0-9])?$/i;

/** Whether Kubernetes accepts this as a label. */
export function isValidLabel(key: string, value: string): boolean {
  const slash = key.indexOf('/');
  const isKey = LABEL_WORD.test(key.slice(slash + 1)) && (slash < 0 || SUBDOMAIN.test(key.slice(0, slash)));
  return isKey && (value === '' || LABEL_WORD.test(value));
}
