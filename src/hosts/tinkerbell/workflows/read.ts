import { isScalar, visit } from 'yaml';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import type { Json } from '../../../support/json.js';
import { ACTION, parseTemplated } from '../../../support/templated-yaml.js';

/** Go reads a null as empty, whatever the field's type. */
const orNone = <Type extends z.ZodType>(type: Type) =>
  z.preprocess((value) => (value === '' ? undefined : value), type.optional());

const text = z.union([z.string(), z.number(), z.boolean()], 'expected text').transform(String);
const texts = orNone(z.array(text));
const environment = orNone(z.record(z.string(), text));
const isSeconds = (value: unknown) => typeof value === 'number' || String(value).includes('{{');
const seconds = orNone(z.custom(isSeconds, 'expected a number of seconds, with no quotes'));

const actionSchema = z.object({
  name: text.default(''),
  image: text.default(''),
  /** Newer releases run a script in place of an image. */
  run: text.optional(),
  timeout: seconds,
  command: texts,
  'on-timeout': texts,
  'on-failure': texts,
  volumes: texts,
  environment,
});

const taskSchema = z.object({
  name: text.default(''),
  worker: text.default(''),
  volumes: texts,
  environment,
  actions: orNone(z.array(actionSchema)),
});

/** As tink/controller/internal/workflow/types.go has it. Tinkerbell ignores any other field. */
const workflowSchema = z.object({
  name: text.default(''),
  global_timeout: seconds,
  tasks: orNone(z.array(taskSchema)),
});

export type Workflow = z.infer<typeof workflowSchema>;

export type Reading =
  /** `branches`: a Go template decides which of its entries there are. */
  | { workflow: Workflow; branches: boolean }
  /** None of the text is quoted. `isSure` is false if rendering the Go template could make the YAML valid. */
  | { fault: string; isSure: boolean };

export function readWorkflow(value: Json, branches = false): Reading {
  const { data: workflow, error } = workflowSchema.safeParse(value);
  if (workflow) return { workflow, branches };
  const [issue] = error.issues;
  const field = toDotPath(issue?.path ?? []) || 'its top level';
  return { fault: `${field}: ${issue?.message.toLowerCase()}`, isSure: !branches };
}

/** Tinkerbell renders the text as a Go template, and reads what comes out as YAML. */
export function readWorkflowText(source: string): Reading {
  const fault = templateFault(source);
  if (fault) return { fault, isSure: true };
  const document = parseTemplated(source);
  const lineAt = (offset: number) => source.slice(0, offset).split('\n').length;
  const [error] = document.errors;
  if (error) {
    const line = lineAt(error.pos[0]);
    const near = source.split('\n').slice(Math.max(0, line - 2), line);
    const isSure = !near.some((each) => /^\s*\{\{/.test(each));
    return { fault: `it is not valid YAML at its line ${line}`, isSure };
  }

  let [actionsInValues, repeated]: [number, number | undefined] = [0, undefined];
  visit(document, {
    Map(_, { items }) {
      const keys = items.map(({ key }) => key).filter(isScalar);
      const again = keys.find((key, index) => keys.findIndex(({ value }) => value === key.value) < index);
      repeated ??= again?.range?.[0];
    },
    Pair(_, { key, value }) {
      const isTimeout = isScalar(key) && /^(global_)?timeout$/.test(String(key.value));
      if (isTimeout && isScalar(value) && value.type === 'PLAIN' && /^\d[\d_.]*$/.test(String(value.value)))
        value.value = Number.parseFloat(String(value.value));
    },
    Scalar(_, node) {
      const written = source.slice(node.range?.[0], node.range?.[1]).trim();
      const actions = written.match(ACTION)?.length ?? 0;
      actionsInValues += actions;
      if (/^(~|null|Null|NULL)$/.test(written)) node.value = '';
      if (actions > 0) node.value = written.replace(/^(["'])([\s\S]*)\1$|^[|>].*\s+/, '$2');
    },
  });
  const branches = actionsInValues < (source.match(ACTION)?.length ?? 0);
  if (repeated !== undefined && !branches)
    return { fault: `its line ${lineAt(repeated)} repeats a key`, isSure: true };
  try {
    return readWorkflow(document.toJS(), branches);
  } catch {
    return { fault: 'one of its aliases leads nowhere, or to too much', isSure: !branches };
  }
}

function templateFault(source: string): string | undefined {
  if (source.replace(ACTION, '').includes('{{')) return 'a {{ in it is never closed';
  const count = (keyword: RegExp) =>
    (source.match(ACTION) ?? []).filter((action) => keyword.test(action)).length;
  const isBalanced = count(/^\{\{-?\s*(if|range|with|define|block)\b/) === count(/^\{\{-?\s*end\b/);
  return isBalanced ? undefined : 'its {{ end }} actions do not match those that they close';
}
