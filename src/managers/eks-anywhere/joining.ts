import { isRefusedByKubelet, whyRefusedByKubelet } from '../../model/node-labels.js';
import { blocker, type Finding, warning } from '../../plan/finding.js';
import { textsOf } from '../../support/fields.js';
import type { Json } from '../../support/json.js';
import { readUnquoted } from '../../support/yaml-scalars.js';
import { imagesIn } from './hops.js';
import type { Prediction } from './predict.js';
import { affinityOf, describeGroup, nameOf, placeOf, type Specs, selectionField } from './specs.js';

/** A Kubernetes minor in a file's name, as in `kube-1-33` or `v1.33.5`. */
const NAMED_MINOR = /(?<![\d.])1[-._]([2-9]\d)(?!\d)/g;

/** What would keep the hosts that a round builds from joining as they should. */
export function checkJoining(specs: Specs, groups: Prediction[]): Finding[] {
  return groups
    .filter(buildsHosts)
    .flatMap((each) => [...refusedLabels(each, specs), ...misreadValues(each, specs), ...staleImage(each)]);
}

/** A new group counts even while it is empty, since its labels and taints can never be changed. */
function buildsHosts({ state, change: { replicas, roll, strategy } }: Prediction): boolean {
  return !state || replicas.to > replicas.from || (roll !== undefined && strategy.type !== 'InPlace');
}

function refusedLabels({ group }: Prediction, { cluster }: Specs): Finding[] {
  return Object.keys(group.spec.labels ?? {})
    .filter(isRefusedByKubelet)
    .map((key) => {
      const message = `In ${describeGroup(group)}: ${whyRefusedByKubelet(key)}.`;
      return blocker('node-label-refused', message, placeOf(cluster, ...group.path, 'labels', key));
    });
}

/** pkg/providers/tinkerbell/config/template-md.yaml puts these values into YAML with no quotes. */
function* misreadValues({ group, state }: Prediction, { cluster }: Specs): Generator<Finding> {
  const { machine, spec } = group;
  const { required, preferred } = affinityOf(machine.spec) ?? {};
  const place = placeOf(machine, 'spec', selectionField(machine.spec));
  const fix = 'Use a value that YAML reads as text, such as one with a prefix of letters';
  for (const misreading of misreadingsIn(required)) {
    const message = `${nameOf(machine)}: ${misreading}, so ${describeGroup(group)} would ask for other hosts. ${fix}, here and on the hardware.`;
    yield blocker('value-misread', message, place);
  }
  for (const misreading of misreadingsIn(preferred)) {
    const message = `${nameOf(machine)}: ${misreading}, so that preference is lost. ${fix}.`;
    yield warning('value-misread', message, place);
  }
  // The nodes of an existing group have such a taint already.
  for (const misreading of state ? [] : misreadingsIn(spec.taints)) {
    const message = `In the taints of ${describeGroup(group)}: ${misreading}, and tolerations must match that. ${fix}.`;
    yield warning('value-misread', message, placeOf(cluster, ...group.path, 'taints'));
  }
}

function misreadingsIn(value: Json = []): string[] {
  return [...textsOf(value).values()]
    .filter((text) => readUnquoted(text) !== text)
    .map(
      (text) => `EKS Anywhere renders "${text}" without its quotes, which makes it "${readUnquoted(text)}"`,
    );
}

/** The controller checks the version in `osImageURL`, but a workflow of the user's installs its own `IMG_URL`. */
function* staleImage({ group, old }: Prediction): Generator<Finding> {
  const { template, minor } = group;
  if (!template || old?.minor === minor) return;
  for (const url of imagesIn(template.spec)) {
    const file = url.slice(url.lastIndexOf('/') + 1);
    const named = [...file.matchAll(NAMED_MINOR)].map(([, number]) => `1.${number}`);
    if (named.length === 0 || named.includes(minor)) continue;
    const message = `${nameOf(template)} installs an image for Kubernetes ${named[0]}, and ${describeGroup(group)} would be at ${minor}. Point its IMG_URL at an image built for ${minor}.`;
    yield blocker('image-version', message, placeOf(template, 'spec', 'template'));
  }
}
