import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { documentSource, redact, redactedPaths } from '../../src/model/secrets.js';

const SECRET = 'hunter2';
const holding = (spec) => ({
  apiVersion: 'example.org/v1',
  kind: 'Thing',
  metadata: { name: 'a', namespace: 'b' },
  spec,
});
const fileTemplate = `- path: /etc/a\n  content: |\n    ${SECRET}\n    {{ .region }}\n  owner: root`;

test.each([
  { userData: SECRET },
  { licenseToken: SECRET },
  { httpProxy: `http://ops:${SECRET}@proxy:3128` },
  { httpProxy: `ops:${SECRET}@proxy:3128` },
  { httpProxy: `http://ops:a@${SECRET}@proxy:3128` },
  { osImageURL: `https://store/ubuntu.gz?X-Amz-Signature=${SECRET}&part=1` },
  { files: [{ path: '/etc/a', content: SECRET }] },
  { users: [{ name: 'ops', passwd: SECRET }] },
  { extraArgs: { 'oidc-client-secret': SECRET } },
  { extraArgs: [{ name: 'token', value: SECRET }] },
  { args: ['--password', SECRET, `--api-key=${SECRET}`] },
  {
    environment: { REGISTRY_PASSWORD: SECRET, CONTENTS: `users:\n  - name: a\n    passwd: two ${SECRET}\n` },
  },
  { commands: [`export DB_PASS='a ${SECRET}'`, `login --token ${SECRET}`, `curl -u ops:${SECRET} x`] },
  { commands: [`echo root:${SECRET} | chpasswd`, `curl -H "Authorization: Bearer ${SECRET}" x`] },
  { config: `{"auths": {"registry": {"auth": "${SECRET}"}}}` },
  { config: `[registry]\n  password = "${SECRET}"` },
  { config: `password: |\n  first: line\n  ${SECRET}\nuser: ops` },
  { pem: `-----BEGIN RSA PRIVATE KEY-----\n${SECRET}\n-----END RSA PRIVATE KEY-----` },
  { variables: [{ name: 'registryCredentials', value: { login: SECRET } }] },
  { variables: [{ name: 'registry', value: { password: SECRET } }] },
  { variables: [{ name: 'rootPassword', schema: { openAPIV3Schema: { type: 'string', default: SECRET } } }] },
  { jsonPatches: [{ op: 'add', path: '/spec/files/0/content', value: SECRET }] },
  { jsonPatches: [{ op: 'add', path: '/spec/files', valueFrom: { template: fileTemplate } }] },
])('%j is hidden, and can be read back by its path', (spec) => {
  const { desired, secrets } = inputsFrom([{ file: 'a.json', text: JSON.stringify(holding(spec)) }]);
  const { object } = desired.documents[0];
  expect(JSON.stringify(object)).not.toContain(SECRET);
  expect(redact(object)).toEqual(object);
  for (const path of redactedPaths(object)) expect(secrets(documentSource(object), path)).toContain(SECRET);
});

test("a Secret's stringData is read as data, and kubectl's copy of it is hidden too", () => {
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'a' },
    stringData: { anything: SECRET },
  };
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify(secret) };
  const text = JSON.stringify({ ...secret, metadata: { name: 'a', annotations } });
  const { desired, secrets } = inputsFrom([{ file: 'a.json', text }]);
  expect(JSON.stringify(desired)).not.toContain(SECRET);
  expect(secrets('Secret/default/a', 'data.anything')).toBe(btoa(SECRET));
});

test.each([{}, { defaultStringType: 'QUOTE_DOUBLE', lineWidth: 0 }])(
  'a workflow stays YAML, with its image readable (%j)',
  (style) => {
    const environment = {
      IMG_URL: 'https://images/ubuntu.gz',
      TOKEN: `${SECRET}\nmore`,
      CONTENTS: `a: 1\npassword: ${SECRET}\n`,
    };
    const { templateOverride } = redact(
      holding({ templateOverride: stringify({ actions: [{ environment }] }, style) }),
    ).spec;
    expect(parse(templateOverride).actions[0].environment).toEqual({
      IMG_URL: 'https://images/ubuntu.gz',
      TOKEN: '(secret)',
      CONTENTS: 'a: 1\npassword: (secret)\n',
    });
  },
);

test('what only sounds like a secret is left, and is not copied', () => {
  const object = holding({
    extraArgs: { 'token-auth-file': '/etc/tokens', 'enable-bootstrap-token-auth': 'true' },
    sudo: 'ALL=(ALL) NOPASSWD:ALL',
    cloudInit: 'lock_passwd: false\npassword: {{ .password }}',
    hardwareSelector: { token: 'ring' },
    authSecretRef: { name: 'bmc-n7-auth' },
    files: [{ path: '/etc/a', contentFrom: { secret: { name: 'a', key: 'b' } } }],
    image: 'registry/kube-proxy@sha256:abc',
    sshAuthorizedKeys: ['ssh-ed25519 AAAA ops@example.org'],
  });
  expect(redact(object)).toBe(object);
});

test.each([
  ['password', '(secret)', undefined],
  ['url', 'https://(secret)@example.org', undefined],
  ['password', 'print(secret)', 'print(secret)'],
])('a placeholder copied from a plan is not offered as the secret: %s is %s', (key, text, offered) => {
  const object = holding({ [key]: text });
  const { secrets } = inputsFrom([{ file: 'a.json', text: JSON.stringify(object) }]);
  expect(secrets(documentSource(object), `spec.${key}`)).toBe(offered);
});
