export const OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist', 'Gt', 'Lt'] as const;

export type Requirement = {
  key: string;
  operator: (typeof OPERATORS)[number];
  values?: string[];
};
export type LabelSelector = { matchLabels?: Record<string, string>; matchExpressions?: Requirement[] };
export type Labels = Readonly<Record<string, string>>;

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  const equalities = Object.entries(matchLabels).map(
    ([key, value]): Requirement => ({ key, operator: 'In', values: [value] }),
  );
  return [...equalities, ...matchExpressions];
}

export function matchesLabels(selector: LabelSelector, labels: Labels): boolean {
  return requirementsOf(selector).every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Gt') return Number(value) > Number(values[0]);
    if (operator === 'Lt') return Number(value) < Number(values[0]);
    const listed = value !== undefined && values.includes(value);
    return { In: listed, NotIn: !listed, Exists: value !== undefined, DoesNotExist: value === undefined }[
      operator
    ];
  });
}

/** The syntax of `kubectl -l` and the `labelSelector` parameter. See `pkg/labels/selector.go` in apimachinery. */
export function formatSelector(selector: LabelSelector): string {
  return requirementsOf(selector).map(formatRequirement).sort().join(',');
}

function formatRequirement({ key, operator, values = [] }: Requirement): string {
  if (operator === 'Exists') return key;
  if (operator === 'DoesNotExist') return `!${key}`;
  if (operator === 'Gt' || operator === 'Lt') return `${key}${operator === 'Gt' ? '>' : '<'}${values[0]}`;
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
}
