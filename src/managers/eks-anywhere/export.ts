import { EksaKind } from '../../kube/kinds.js';
import { EksaAnnotation } from '../../kube/names.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import { withoutMembers } from '../../support/fields.js';
import { type Json, sameJson } from '../../support/json.js';
import { isFilledInByCli } from './defaults.js';

const SET_BY_ITS_TOOLS: string[] = [
  EksaAnnotation.componentsVersion,
  EksaAnnotation.managedByCli,
  EksaAnnotation.bootstrapIp,
  'anywhere.eks.amazonaws.com/eksa-cilium',
];

/** The CLI may have chosen these too, but it would not choose the same again. */
const CHOSEN_ONCE = /^spec\.(eksaVersion|clusterConfigPath)$|\.sshAuthorizedKeys$/;

/** Here an empty value says something, as `cilium: {}` does. */
const KEPT_WHEN_BLANK =
  /\.(cniConfig\.\w+$|labels\.|hardware(Selector|Affinity)|\w+Args\.|kubeletConfiguration|hostOSConfiguration)/;

function isDefault(value: Json, path: string): boolean {
  if (CHOSEN_ONCE.test(path) || KEPT_WHEN_BLANK.test(path)) return false;
  if (path === 'spec.registryMirrorConfiguration.port') return value === '443';
  // Go writes these for a field that is not set.
  const isBlank = [null, '', [], {}].some((blank) => sameJson(blank, value));
  return isBlank || isFilledInByCli({ path, after: value });
}

/** A stored object without what the CLI, the webhooks and Go's marshalling have added to the user's file. */
export function asWritten(live: KubeObject): KubeObject {
  if (isType(live, EksaKind.templateConfig)) return live;
  const annotations = Object.entries(live.metadata.annotations ?? {}).filter(
    ([key]) => !SET_BY_ITS_TOOLS.includes(key),
  );
  return {
    ...live,
    metadata: { ...live.metadata, annotations: Object.fromEntries(annotations) },
    spec: withoutMembers(live.spec ?? {}, isDefault, 'spec'),
  };
}
