import { KubeError, type ListOptions } from '../../kube/api.js';
import { matchesLabels, type Requirement } from '../../kube/label-selector.js';
import type { KubeObject } from '../../kube/objects.js';
import { valueAt } from '../../support/json.js';

const EQUALITY = /^([\w./-]+)\s*(!=|==?)\s*([\w./:-]*)$/;
const MEMBERSHIP = /^([\w./-]+)\s+(in|notin)\s*\((.*)\)$/;
const PRESENCE = /^(!?)([\w./-]+)$/;

function parseRequirement(term: string): Requirement {
  const [, key, operator, values = ''] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  if (key) {
    const negated = operator === '!=' || operator === 'notin';
    return {
      key,
      operator: negated ? 'NotIn' : 'In',
      values: values.split(',').map((value) => value.trim()),
    };
  }
  const [, not, name] = PRESENCE.exec(term) ?? [];
  if (!name) throw new KubeError('invalid', `unable to parse requirement: ${term}`);
  return { key: name, operator: not ? 'DoesNotExist' : 'Exists' };
}

function parseSelector(selector = ''): Requirement[] {
  const terms = selector.split(/,(?![^(]*\))/).map((term) => term.trim());
  return terms.filter((term) => term !== '').map(parseRequirement);
}

/** Whether an object belongs in a list with these options. */
export function listFilter(options: ListOptions): (object: KubeObject) => boolean {
  const labels = { matchExpressions: parseSelector(options.labelSelector) };
  const fields = parseSelector(options.fieldSelector);
  const hasFields = (object: KubeObject) =>
    fields.every(
      ({ key, operator, values }) =>
        (String(valueAt(object, key) ?? '') === values?.[0]) === (operator === 'In'),
    );
  return (object) =>
    (options.namespace === undefined ||
      (object.metadata.namespace ?? options.namespace) === options.namespace) &&
    (!options.labelSelector || matchesLabels(labels, object.metadata.labels ?? {})) &&
    hasFields(object);
}
