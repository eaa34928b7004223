// Mirrors `hostLabelSelectorForMachine` and `chooseHost` in the provider's `baremetal/metal3machine_manager.go`.
import { Kind } from '../../kube/kinds.js';
import type { Requirement } from '../../kube/label-selector.js';
import { isType, type KubeObject } from '../../kube/objects.js';
import type { HostSelector } from '../../model/selector.js';
import { textMap } from '../../support/json.js';
import { templateView } from './views.js';

/** The provider lower-cases an operator and then reads it as apimachinery does. So `DoesNotExist` is not one. */
const OPERATORS = new Map<string, Requirement['operator']>([
  ['in', 'In'],
  ['=', 'In'],
  ['==', 'In'],
  ['notin', 'NotIn'],
  ['!=', 'NotIn'],
  ['exists', 'Exists'],
  ['!', 'DoesNotExist'],
  ['gt', 'Gt'],
  ['lt', 'Lt'],
]);

const operatorOf = ({ operator = '' }: { operator?: string }) => OPERATORS.get(operator.toLowerCase());

/** The value of the label that reserves a host for this group. */
export function reservationFor(group: KubeObject): string {
  return `${isType(group, Kind.machineDeployment) ? 'md' : 'cp'}-${group.metadata.name}`;
}

export function selectorOf(template: KubeObject, group?: KubeObject): HostSelector {
  const { matchLabels, matchExpressions } = templateView.read(template);
  const requirements = matchExpressions.flatMap((expression) => {
    const [{ key = '', values }, operator] = [expression, operatorOf(expression)];
    return operator ? { key, operator, values } : [];
  });
  return [
    {
      matchLabels: textMap(matchLabels),
      matchExpressions: requirements.length > 0 ? requirements : undefined,
      namespace: template.metadata.namespace ?? 'default',
      reuses: group && reservationFor(group),
    },
  ];
}

/** The operators that the provider fails on. Admission does not look at them. */
export function unknownOperators(template: KubeObject): string[] {
  const { matchExpressions } = templateView.read(template);
  return matchExpressions.filter((each) => !operatorOf(each)).map(({ operator = '' }) => operator);
}
