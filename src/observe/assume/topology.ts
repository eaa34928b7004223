import { Kind } from '../../kube/kinds.js';
import { Annotation, Label } from '../../kube/names.js';
import { type KubeObject, splitApiVersion } from '../../kube/objects.js';
import { clusterApiVersionOf, pathsOf } from '../../model/api-versions.js';
import { variableValues } from '../../model/class-variables.js';
import type { Objects } from '../../model/objects.js';
import { isDefined } from '../../support/collections.js';
import { type Json, type JsonObject, numberAt, objectAt, objectsAt, textAt } from '../../support/json.js';
import { controlPlaneOf, deploymentOf, referenceTo, withFields } from './cluster-api.js';

const WORKERS = [
  { list: 'machineDeployments', type: Kind.machineDeployment, label: Label.topologyDeployment },
  { list: 'machinePools', type: Kind.machinePool, label: Label.topologyPool },
];

/** A class may be written in either generation, so each place is tried. */
function firstAt(holder: Json | undefined, ...paths: string[]): JsonObject | undefined {
  return paths.map((path) => objectAt(holder, path)).find(isDefined);
}

/** What the topology controller has made of a Cluster and its class. The class's patches are not applied. */
export function renderTopology(cluster: KubeObject, objects: Objects): KubeObject[] {
  const { name, namespace } = cluster.metadata;
  const generation = clusterApiVersionOf(cluster);
  const version = textAt(cluster, 'spec.topology.version');
  const classNamespace = textAt(cluster, pathsOf(cluster).classNamespace) ?? namespace;
  const className = textAt(cluster, pathsOf(cluster).className) ?? '';
  const clusterClass = objects.get({ ...Kind.clusterClass, namespace: classNamespace, name: className });

  const templateIn = (holder: Json | undefined, ...places: string[]) => {
    const reference = firstAt(holder, ...places.flatMap((place) => [`${place}.templateRef`, `${place}.ref`]));
    const text = (field: string) => textAt(reference, field) ?? '';
    const { group } = splitApiVersion(text('apiVersion'));
    return objects.get({ group, kind: text('kind'), namespace: classNamespace, name: text('name') });
  };
  const clone = (template: KubeObject | undefined, owner: string): KubeObject | undefined =>
    template && {
      ...template,
      metadata: {
        name: `${owner}-1`,
        namespace,
        annotations: { [Annotation.clonedFrom]: template.metadata.name },
      },
    };

  const template = clone(
    templateIn(clusterClass, 'spec.controlPlane.machineInfrastructure'),
    `${name}-control-plane`,
  );
  const settings = objectAt(templateIn(clusterClass, 'spec.controlPlane'), 'spec.template.spec');
  const controlPlane = controlPlaneOf(generation, {
    metadata: { name: `${name}-control-plane`, namespace },
    replicas: numberAt(cluster, 'spec.topology.controlPlane.replicas'),
    version,
    strategy: firstAt(settings, 'rollout.strategy', 'rolloutStrategy'),
    template,
  });

  const workers = WORKERS.flatMap(({ list, type, label }) =>
    objectsAt(cluster, `spec.topology.workers.${list}`).flatMap((group) => {
      const workerClass = objectsAt(clusterClass, `spec.workers.${list}`).find(
        (each) => each.class === group.class,
      );
      const groupName = textAt(group, 'name') ?? '';
      const owner = `${name}-${groupName}`;
      const partFor = (use: string) => {
        const template = clone(templateIn(workerClass, use, `template.${use}`), owner);
        return template && type === Kind.machinePool ? instanceOf(template) : template;
      };
      const parts = {
        metadata: {
          name: owner,
          namespace,
          labels: { [label]: groupName },
          annotations: annotationsOf(group),
        },
        cluster: name,
        replicas: numberAt(group, 'replicas'),
        version,
        strategy: [group, workerClass]
          .map((each) => firstAt(each, 'rollout.strategy', 'strategy'))
          .find(isDefined),
        template: partFor('infrastructure'),
        bootstrap: partFor('bootstrap'),
      };
      return [deploymentOf(generation, parts, type), parts.template, parts.bootstrap];
    }),
  );
  const reconciled = withFields(cluster, {
    'spec.controlPlaneRef': referenceTo(generation, controlPlane),
    'spec.topology.variables': storedVariables(cluster, clusterClass),
    'status.conditions': [{ type: 'TopologyReconciled', status: 'True' }],
  });
  return [reconciled, controlPlane, template, ...workers].filter(isDefined);
}

/** The webhook writes the class's defaults into the Cluster, which a later change of default does not reach. */
function storedVariables(
  cluster: KubeObject,
  clusterClass: KubeObject | undefined,
): JsonObject[] | undefined {
  const given = objectsAt(cluster, 'spec.topology.variables');
  const defaults = Object.entries(variableValues([], clusterClass))
    .filter(([name]) => !given.some((variable) => variable.name === name))
    .map(([name, value]) => ({ name, value }));
  return defaults.length > 0 ? [...given, ...defaults] : undefined;
}

/** A pool has objects of its own where a MachineDeployment has templates. */
function instanceOf(template: KubeObject): KubeObject {
  const kind = template.kind.replace(/Template$/, '');
  return { ...template, kind, spec: objectAt(template, 'spec.template.spec') };
}

function annotationsOf(group: JsonObject): Record<string, string> {
  const entries = Object.entries(objectAt(group, 'metadata.annotations') ?? {});
  return Object.fromEntries(entries.map(([key, value]) => [key, String(value)]));
}
