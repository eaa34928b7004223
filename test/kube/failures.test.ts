import { expect, it } from 'vitest';
import { withoutSecrets } from '../../src/kube/failures.js';

it.each([
  [
    'spec.userData: Invalid value: "a \\"b\\"": too short',
    {},
    'spec.userData: Invalid value: "(secret)": too short',
  ],
  ['spec.files[0].content: Invalid value: "key"', {}, 'spec.files[0].content: Invalid value: "(secret)"'],
  [
    'spec: Invalid value: v1.Spec{UserData:"key"}: immutable',
    {},
    'spec: Invalid value: (not shown): immutable',
  ],
  ['hunter2 is weak', { kind: 'Secret', sent: { data: { pin: btoa('hunter2') } } }, '(secret) is weak'],
  [
    'spec.version: Invalid value: "1.3"',
    { sent: { spec: { version: '1.3' } } },
    'spec.version: Invalid value: "1.3"',
  ],
])('shows no more of %s than is safe', (message, content, shown) => {
  expect(withoutSecrets(message, content)).toBe(shown);
});
