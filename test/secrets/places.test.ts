import { readFileSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { rehearse, renderPlan } from '../../src/index.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { Vault } from '../../src/inputs/vault.js';
import { withoutSecrets } from '../../src/kube/failures.js';
import { redactValues } from '../../src/model/stack-values.js';
import { snapshotFrom } from '../../src/observe/files.js';
import { sealedSnapshot } from '../../src/plan/seal.js';
import { makePlan } from '../../src/planner/planner.js';
import { blanked, unhidden } from '../../src/secrets/placeholders.js';
import { redact } from '../../src/secrets/redact.js';
import { variableShower } from '../../src/secrets/variables.js';
import { exampleFiles } from '../support/operator.js';
import { Search } from './search.js';
import { siteFiles, workflow } from './site.js';

const objectOf = (apiVersion, kind, content) => ({
  apiVersion,
  kind,
  metadata: { name: 'a', namespace: 'metal' },
  ...content,
});
const asFile = (objects) => ({
  file: 'more.yaml',
  text: objects.map((each) => stringify(each)).join('---\n'),
});
const objectsIn = (file) => parseAllDocuments(readFileSync(file, 'utf8')).map((document) => document.toJS());

// None of the names says that it is a secret's, and each secret is one plain word.
const bootstrap = (word) => ({
  bootCommands: [`echo ${word('boot command')}`],
  preKubeadmCommands: [word('bare word'), `curl -H "Cookie: s=${word('cookie')}" x`, 'enrol ${FILLED_IN}'],
  postKubeadmCommands: [`a:\n  b ${word('script')}\n`],
  preKubeadmComands: [word('misspelt key')],
  files: [
    { path: '/etc/a', content: word('file') },
    { path: '/etc/b', encoding: 'base64', content: word('encoded file') },
  ],
  mounts: [['//nas/share', '/mnt', 'cifs', `pass=${word('mount option')}`]],
  diskSetup: {
    filesystems: [
      { device: '/dev/sdb', filesystem: 'ext4', label: 'data', extraOpts: [word('mkfs option')] },
    ],
  },
  users: [{ name: 'ops', passwd: word('password hash'), gecos: word('comment field') }],
  ignition: { containerLinuxConfig: { additionalConfig: word('ignition') } },
  joinConfiguration: {
    discovery: {
      bootstrapToken: { token: word('join token') },
      file: {
        kubeConfig: {
          user: {
            exec: {
              command: word('exec command'),
              args: [word('exec argument')],
              env: [{ name: 'A', value: word('exec variable') }],
            },
            authProvider: { config: { a: word('auth provider') } },
          },
        },
      },
    },
  },
  clusterConfiguration: {
    apiServer: {
      extraArgs: {
        'oidc-client-secret': word('flag'),
        'oidc-issuer-url': `https://u:${word('flag URL')}@id`,
      },
      extraEnvs: [{ name: 'A', value: word('component variable') }],
    },
  },
});

const tasks = (word) => [
  {
    name: 'install',
    worker: '{{.device_1}}',
    environment: { SITE: word('task variable') },
    actions: [
      {
        name: 'stream image',
        image: 'registry.example/image2disk:1',
        command: ['sh', '-c', word('argument')],
        'on-failure': [word('argument on failure')],
        environment: {
          IMG_URL: `https://robot:${word('image login')}@images.example/ubuntu-1-33.gz?k=${word('image query')}`,
          DEST_DISK: '{{ index .Hardware.Disks 0 }}',
          CONTENTS: `one\n${word('written file')}\n{{ .Hardware.UserData }}`,
          ARCHIVE_URL: `https://robot:a/${word('login with a slash')}@images.example/a.tar`,
          CMD_LINE: word('command line'),
        },
      },
    ],
  },
];

const within = (word, where) => (name) => word(`${name} of ${where}`);

function clusterApi(word) {
  const files = siteFiles(({ objects, controlPlane, workers, machine, hardware }) => {
    Object.assign(controlPlane, bootstrap(within(word, 'the control plane')));
    Object.assign(workers, bootstrap(within(word, 'the workers')));
    machine.templateOverride = `# ${word('comment')}\n${stringify({ name: 'edge', tasks: tasks(word) })}`;
    objects.find(({ kind }) => kind === 'TinkerbellMachineTemplate').spec.template.spec.templateOverride =
      `name: a\ntasks:\n  - name: b\n x: ${word('broken workflow')}\n`;
    objects[0].metadata.annotations = { 'example.org/note': word('annotation') };
    hardware.text = hardware.text.replace(
      'admin,example-password',
      `${word('BMC user')},${word('BMC password')}`,
    );
  });
  const others = [
    objectOf('v1', 'Secret', { stringData: { name: word('Secret') } }),
    objectOf('v1', 'ConfigMap', { data: { path: word('ConfigMap') } }),
    objectOf('tinkerbell.org/v1alpha1', 'Hardware', {
      spec: {
        userData: word('user data'),
        vendorData: word('vendor data'),
        metadata: { instance: { userdata: word('instance data') } },
      },
    }),
    objectOf('bootstrap.cluster.x-k8s.io/v1beta1', 'RKE2ConfigTemplate', {
      spec: { preRKE2Commands: [word('RKE2 command')], kubelet: { extraArgs: [word('RKE2 flag')] } },
    }),
    objectOf('bootstrap.cluster.x-k8s.io/v1alpha3', 'TalosConfigTemplate', {
      spec: {
        strategicPatches: [word('Talos patch')],
        configPatches: [{ op: 'add', path: '/machine/a', value: word('Talos value') }],
      },
    }),
    objectOf('infrastructure.cluster.x-k8s.io/v1', 'NewMachineTemplate', {
      spec: { hook: `https://hooks.example/${word('webhook')}`, vendor: { x: word('unknown field') } },
    }),
  ];
  return [...files, asFile(others)];
}

function eksAnywhere(word) {
  const [specs, hardware] = exampleFiles('upgrade/current');
  const objects = parseAllDocuments(specs.text).map((document) => document.toJS());
  const [cluster, machine] = ['Cluster', 'TinkerbellMachineConfig'].map(
    (kind) => objects.findLast((each) => each.kind === kind).spec,
  );
  cluster.licenseToken = word('licence');
  cluster.controlPlaneConfiguration.auditPolicyContent = `# ${word('audit policy')}`;
  cluster.proxyConfiguration = {
    httpProxy: `u:${word('proxy')}@proxy:3128`,
    httpsProxy: `http://u:a@${word('proxy URL')}@proxy:3128`,
  };
  cluster.clusterNetwork.cniConfig.cilium.helmValues = { hubble: { tls: { key: word('chart value') } } };
  cluster.controlPlaneConfiguration.kubeletConfiguration = {
    staticPodURLHeader: { Cookie: [word("kubelet's header")] },
  };
  machine.templateRef = { kind: 'TinkerbellTemplateConfig', name: 'own' };
  const template = {
    name: 'own',
    version: '0.1',
    global_timeout: 1,
    tasks: tasks(within(word, 'the config')),
  };
  objects.push({
    apiVersion: objects[0].apiVersion,
    kind: 'TinkerbellTemplateConfig',
    metadata: { name: 'own' },
    spec: { template },
  });
  return [asFile(objects), hardware];
}

function topology(word, flavour = 'small') {
  const objects = ['class', 'clusters'].flatMap((name) =>
    objectsIn(`examples/cluster-class/current/${name}.yaml`),
  );
  const { spec } = objects[0];
  const variable = (name, schema = {}) => ({
    name,
    required: false,
    schema: { openAPIV3Schema: { type: 'string', ...schema } },
  });
  spec.variables.push(
    variable('motd', { default: word('default'), example: word('example') }),
    variable('site', {
      type: 'object',
      properties: { code: { type: 'string', default: word('nested default') }, rack: { type: 'string' } },
    }),
    variable('flavour', { enum: ['small', 'large'] }),
  );
  const at = (field) => `/spec/template/spec/${field}`;
  const template = `- path: /etc/a\n  content: |\n    ${word('template')} {{ .site.code | default "${word('literal')}" }}\n`;
  spec.patches.push({
    name: 'text',
    definitions: [
      {
        selector: {
          ...spec.patches[0].definitions[0].selector,
          apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta2',
          kind: 'KubeadmConfigTemplate',
        },
        jsonPatches: [
          { op: 'add', path: at('preKubeadmCommands'), value: [word('patch value')] },
          { op: 'add', path: at('preKubeadmCommands/-'), valueFrom: { variable: 'motd' } },
          {
            op: 'add',
            path: at('preKubeadmCommands/-'),
            valueFrom: { template: `echo ${word('key-like')}: {{ .motd }}` },
          },
          { op: 'add', path: at('files'), valueFrom: { template } },
          {
            op: 'add',
            path: '/spec/template/metadata',
            valueFrom: { template: 'labels:\n  rack: {{ .site.rack }}\n' },
          },
        ],
      },
    ],
  });
  const cluster = objects.at(-1).spec.topology;
  cluster.variables = [
    { name: 'motd', value: word('variable') },
    { name: 'site', value: { code: word('nested variable'), rack: `rack-${flavour}` } },
    { name: 'flavour', value: flavour },
  ];
  cluster.workers.machineDeployments[0].variables = {
    overrides: [{ name: 'motd', value: word('override') }],
  };
  return [asFile(objects)];
}

test('no planted secret reaches a plan, a snapshot or any view', async () => {
  const search = new Search();
  const side = (build, name) => {
    const word = (what) => search.know(`${name} ${what}`, search.plant(`${name} ${what}`).slice(0, 16));
    return inputsFrom(build(word), { variables: { FILLED_IN: word('substitution') } });
  };
  for (const build of [clusterApi, eksAnywhere, topology]) {
    const snapshot = snapshotFrom(side(build, 'old'));
    const plan = makePlan(side(build, 'new').desired, snapshot);
    expect(plan.steps.map(({ kind }) => kind)).toContain('nodes.rollout');
    expect(JSON.stringify([plan, sealedSnapshot(snapshot)])).not.toContain('<~');
    search.read('the snapshot', JSON.stringify(sealedSnapshot(snapshot)));
    for (const format of ['text', 'json', 'markdown', 'html', 'dot'])
      search.read(format, await renderPlan(plan, format));
  }
  expect(search.secrets.size / 2).toBeGreaterThan(80);
  expect(search.leaks()).toEqual([]);
});

test('with its hidden text put back, each object is what it was, and to hide it twice changes nothing', () => {
  const word = (name) => `${name.replaceAll(' ', '-')}`;
  const files = [clusterApi, eksAnywhere, topology]
    .flatMap((build) => build(word))
    .filter(({ file }) => file.endsWith('.yaml'));
  for (const object of files.flatMap(({ text }) =>
    parseAllDocuments(text).map((document) => document.toJS()),
  )) {
    const vault = new Vault();
    const redacted = redact(object, vault);
    expect(unhidden(redacted, vault)).toEqual(object);
    expect(redact(redacted, vault)).toEqual(redacted);
  }
});

test('a variable is readable if it is a choice or goes to a readable place, and a topology still rehearses', async () => {
  const inputs = (flavour) => inputsFrom(topology((name) => name, flavour));
  const plan = makePlan(inputs('large').desired, snapshotFrom(inputs('small')));
  const text = await renderPlan(plan, 'text', { width: 200 });
  expect(text).toContain('variables[flavour].value: "small" → "large"');
  expect(text).toContain('variables[site].value.rack: "rack-small" → "rack-large"');
  expect(text).not.toContain('secret changes');
  expect(await rehearse(plan)).toMatchObject({ outcome: 'done' });
});

test('a variable that any class of the same name puts in a command stays hidden', () => {
  const vault = new Vault();
  const classOf = (path) =>
    objectOf('cluster.x-k8s.io/v1beta2', 'ClusterClass', {
      spec: {
        variables: [{ name: 'a' }],
        patches: [{ definitions: [{ jsonPatches: [{ op: 'add', path, valueFrom: { variable: 'a' } }] }] }],
      },
    });
  const cluster = redact(
    objectOf('cluster.x-k8s.io/v1beta2', 'Cluster', {
      spec: { topology: { variables: [{ name: 'a', value: 'word' }] } },
    }),
    vault,
  );
  const shown = (...paths) =>
    blanked(variableShower(paths.map(classOf), [vault])(cluster)).spec.topology.variables[0].value;
  expect([
    shown('/spec/hostSelector/a'),
    shown('/spec/hostSelector/a', '/spec/preKubeadmCommands/-'),
    shown(),
  ]).toEqual(['word', '(secret)', '(secret)']);
});

describe("a class's variable", () => {
  const [COMMANDS, URL] = ['/spec/preKubeadmCommands/-', '/spec/image/url'];

  /** The plan's view of a variable that one template writes to `path`. */
  function shownOf(name, value, path, template, schema = {}) {
    const vault = new Vault();
    const jsonPatches = [{ op: 'add', path, valueFrom: { template } }];
    const [clusterClass, cluster] = [
      objectOf('cluster.x-k8s.io/v1beta2', 'ClusterClass', {
        spec: {
          variables: [{ name, schema: { openAPIV3Schema: schema } }],
          patches: [{ definitions: [{ jsonPatches }] }],
        },
      }),
      objectOf('cluster.x-k8s.io/v1beta2', 'Cluster', {
        spec: { topology: { variables: [{ name, value }] } },
      }),
    ].map((object) => redact(object, vault));
    return blanked(variableShower([clusterClass], [vault])(cluster)).spec.topology.variables[0].value;
  }

  test.each(['worker', 'ntp', 'metadata', 'message', 'vaultRef', 'name'])(
    'is hidden though it is called %s, as a readable field is',
    (name) => {
      expect(shownOf(name, 'word', COMMANDS, `enrol {{ .${name} }}`)).toBe('(secret)');
      expect(shownOf(name, { code: 'word' }, COMMANDS, `enrol {{ .${name}.code }}`)).toEqual({
        code: '(secret)',
      });
    },
  );

  test.each([
    ['https://robot:{{ .a }}@images.example/a.gz', '(secret)'],
    ['https://images.example/a.gz?sig={{ .a }}', '(secret)'],
    ['https://images.example/a.gz?{{ .a }}', '(secret)'],
    ['https://robot:{{ .b }}@images.example/{{ .a }}.gz', 'word'],
  ])('in %s is shown as %s', (template, shown) => {
    expect(shownOf('a', 'word', URL, template)).toBe(shown);
  });

  test('is readable as a choice only when it is one that the class spells out', () => {
    const condition = 'enrol {{ if ne .a "none" }}{{ .a }}{{ end }}';
    const schema = { type: 'string', enum: ['none'] };
    for (const [value, shown] of [
      ['none', 'none'],
      ['word', '(secret)'],
    ]) {
      expect(shownOf('a', value, COMMANDS, condition)).toBe(shown);
      expect(shownOf('a', value, COMMANDS, 'enrol {{ .a }}', schema)).toBe(shown);
    }
  });

  test.each([
    ['https://id.example/?sig={{.motd}}', { variables: [{ name: 'motd', value: 'new' }] }],
    ['https://{{.motd}}@id.example/', { variables: [{ name: 'motd', value: 'new' }] }],
    [
      '{{ index .builtin.machineDeployment.metadata.labels "site" | default "none" }}',
      {
        workers: {
          machineDeployments: [
            { name: 'web', class: 'general', replicas: 2, metadata: { labels: { site: 'b' } } },
          ],
        },
      },
    ],
  ])('still rolls the nodes from within %s', (value, edit) => {
    const inputs = (changes) => {
      const objects = ['class', 'clusters'].flatMap((name) =>
        objectsIn(`examples/cluster-class/current/${name}.yaml`),
      );
      const { spec } = objects[0];
      const selector = {
        ...spec.patches[0].definitions[0].selector,
        apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta2',
        kind: 'KubeadmConfigTemplate',
      };
      const path = '/spec/template/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs/-';
      const jsonPatches = [{ op: 'add', path, valueFrom: { template: `name: a\nvalue: ${value}\n` } }];
      spec.patches.push({ name: 'flag', definitions: [{ selector, jsonPatches }] });
      spec.variables.push({
        name: 'motd',
        required: true,
        schema: { openAPIV3Schema: { type: 'string', default: 'old' } },
      });
      const { topology } = objects.at(-1).spec;
      topology.workers.machineDeployments[0].metadata = { labels: { site: 'a' } };
      Object.assign(topology, changes);
      return inputsFrom([asFile(objects)]);
    };
    const { steps } = makePlan(inputs(edit).desired, snapshotFrom(inputs({})));
    expect(steps.filter(({ kind }) => kind === 'nodes.rollout')).toMatchObject([
      { cluster: 'shop', group: 'web' },
    ]);
  });
});

describe('text that YAML reads as something else', () => {
  const withConfig = (lines) => () =>
    inputsFrom(
      exampleFiles('cluster-api/current', (text) =>
        text.replace('  kubeadmConfigSpec:\n', (key) => `${key}    ${lines}\n`),
      ),
      { variables: { LOGINS: '{"auths": {"word": {}}}' } },
    );

  test.each([
    [
      'preKubeadmCommands:\n      - curl -u me:word -H "Accept: a" b',
      /:44: this item must be text[^@]*quotes\.$/,
    ],
    ['files:\n      - path: /a\n        content: ${LOGINS}', /:45: content must be text/],
  ])('is refused, since its keys would be shown: %s', (lines, message) => {
    expect(withConfig(lines)).toThrow(message);
  });

  test.each(['*word', '&word', '!word', '!word a'])("is hidden in a workflow's environment: %s", (value) => {
    const templateOverride = `tasks:\n  - environment:\n      A: ${value}\n      MODE: "0600"\n`;
    const template = objectOf('infrastructure.cluster.x-k8s.io/v1beta1', 'TinkerbellMachineTemplate', {
      spec: { templateOverride },
    });
    expect(redact(template).spec.templateOverride).toBe(templateOverride.replace(value, '(secret)'));
  });
});

test.each([
  ['{{ index .Hardware.Disks 0 }}p1', '', 'environment.BADGE: (secret changes)'],
  ['{{ index .Hardware.Disks 0 }}', '# enrols as site-TOKEN\n', 'environment.BADGE: (secret changes)'],
  ['{{ index .Hardware.Disks 0 }}', '# TOKEN\n', 'templateOverride: (secret changes)'],
])(
  'a hidden edit beside a readable one is told, in a workflow with the disk %s',
  async (disk, comment, told) => {
    const inputs = (image, token) =>
      inputsFrom(
        siteFiles(({ machine }) => {
          const text = workflow({ image, token: told.includes('BADGE') ? token : 'same' });
          machine.templateOverride = comment.replace('TOKEN', token) + text.replace(/"\{\{ index.*/, disk);
        }),
      );
    const warned = vi.spyOn(process, 'emitWarning');
    const plan = makePlan(inputs('b', 'new').desired, snapshotFrom(inputs('a', 'old')));
    expect(await renderPlan(plan, 'text', { width: 200 })).toContain(told);
    expect(warned).not.toHaveBeenCalled();
  },
);

test.each([{}, { defaultStringType: 'QUOTE_DOUBLE' }, { collectionStyle: 'flow' }])(
  'a workflow stays YAML, with its names, images and disk readable (%j)',
  (style) => {
    const templateOverride = stringify({ tasks: tasks(() => 'word') }, style);
    const { spec } = redact(
      objectOf('infrastructure.cluster.x-k8s.io/v1beta1', 'TinkerbellMachineTemplate', {
        spec: { templateOverride },
      }),
    );
    expect(parse(spec.templateOverride).tasks[0].actions[0]).toMatchObject({
      name: 'stream image',
      image: 'registry.example/image2disk:1',
      environment: {
        IMG_URL: 'https://(secret)@images.example/ubuntu-1-33.gz?k=(secret)',
        DEST_DISK: '{{ index .Hardware.Disks 0 }}',
        CONTENTS: '(secret)',
      },
    });
  },
);

test('versions, images, disks, counts, labels and selectors stay readable, in an unknown kind too', () => {
  const object = objectOf('infrastructure.cluster.x-k8s.io/v1', 'NewMachineTemplate', {
    spec: {
      k0sVersion: 'v1.33.5+k0s.0',
      image: {
        url: 'http://192.0.2.5/node.raw?v=2',
        checksum: 'http://192.0.2.5/node.sha256',
        format: 'raw',
      },
      customImage: 'registry/kube-proxy@sha256:abc',
      installDisk: '/dev/sda',
      memory: '16Gi',
      hostSelector: { matchLabels: { token: 'ring' } },
      nodeRegistration: {
        kubeletExtraArgs: { 'node-labels': 'a=b', 'token-auth-file': '/etc/tokens', 'max-pods': '1000' },
        taints: [{ key: 'a', value: 'b' }],
      },
      files: [
        {
          path: '/etc/a',
          owner: 'root:root',
          permissions: '0600',
          contentFrom: { secret: { name: 'a', key: 'b' } },
        },
      ],
      users: [
        {
          name: 'ops',
          sudo: 'ALL=(ALL) NOPASSWD:ALL',
          sshAuthorizedKeys: ['ssh-ed25519 AAAA ops@example.org'],
        },
      ],
    },
  });
  expect(redact(object)).toEqual(object);
});

describe('what others say', () => {
  test("a controller's message keeps its sense, and loses the hidden text that it quotes", () => {
    const messages = [
      'spec.topology.variables[motd].value: Invalid value: "\\"hunter2\\"": too short',
      'spec.preKubeadmCommands[0]: Invalid value: "hunter2": no',
      'failed to unmarshal rendered template: "a hunter2": bad',
      'spec.version: Invalid value: "v1.2.x": not a version',
    ];
    const topology = { type: 'TopologyReconciled', message: 'failed to calculate value for "hunter2"' };
    const status = { conditions: [topology, ...messages.map((message) => ({ message }))] };
    const shown = redact(objectOf('cluster.x-k8s.io/v1beta2', 'Cluster', { status })).status.conditions;
    expect(JSON.stringify(shown)).not.toContain('hunter2');
    expect(shown.at(-1).message).toBe(messages.at(-1));
  });

  test('a refusal loses a command, and any line of a file', () => {
    const sent = {
      spec: {
        kubeadmConfigSpec: {
          preKubeadmCommands: ['hunter2'],
          files: [{ path: '/a', content: 'one\n  x = hunter3\n' }],
        },
      },
    };
    const said = withoutSecrets('will not run hunter2, nor keep "x = hunter3" in /a', {
      kind: 'KubeadmControlPlane',
      sent,
    });
    expect(said).toBe('will not run (secret), nor keep "(secret)" in /a');
  });

  test("a chart's values keep their addresses and images, and an argument its name", () => {
    const kept = {
      image: 'registry/smee:1',
      publicIP: '192.0.2.1',
      iso: { url: 'https://a/hook.iso' },
      logLevel: 'debug',
    };
    const own = {
      motd: 'hunter2',
      env: [{ name: 'A', value: 'hunter2' }],
      additionalKernelArgs: ['a=hunter2', 'hunter2', 'console=ttyS0'],
    };
    expect(redactValues({ ...kept, ...own })).toEqual({
      ...kept,
      motd: '(secret)',
      env: [{ name: 'A', value: '(secret)' }],
      additionalKernelArgs: ['a=(secret)', '(secret)', 'console=ttyS0'],
    });
  });
});

test.each([
  [
    'k0s.controlplane.cluster.x-k8s.io/k0s-config',
    { preK0sCommands: ['enrol s3same'], files: [{ content: 's3same' }] },
  ],
  [
    'controlplane.cluster.x-k8s.io/rke2-server-configuration',
    { etcd: { customConfig: { extraEnv: { A: 's3same' } } } },
  ],
  ['controlplane.cluster.x-k8s.io/kthrees-server-configuration', { kubeAPIServerArg: ['oidc=s3same'] }],
])('the settings that a Machine records in %s are hidden as the control plane has them', (name, settings) => {
  const metadata = { name: 'a', annotations: { [name]: JSON.stringify(settings) } };
  const shown = redact(objectOf('cluster.x-k8s.io/v1beta2', 'Machine', { metadata })).metadata.annotations[
    name
  ];
  expect(shown).not.toContain('s3same');
  expect(Object.keys(JSON.parse(shown))).toEqual(Object.keys(settings));
});
