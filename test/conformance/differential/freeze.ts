// Building a Machine costs the controllers seconds. So the server refuses them that, and each edit is undone.
import type { KubeApi } from '../../../src/kube/api.js';
import { connect } from '../../../src/kube/connect.js';
import { refTo } from '../../../src/kube/objects.js';
import type { ApiServer } from '../../support/api-server.js';

export const HEALTH_CHECK = { group: 'cluster.x-k8s.io', kind: 'MachineHealthCheck' };
const ADMISSION = 'admissionregistration.k8s.io';
const NOT_UNDOING = [{ name: 'others', expression: "!request.userInfo.username.endsWith(':undo')" }];

/**
 * From now on no Machine is made or deleted, though the controllers still say which they want replaced. Gives a client
 * that no webhook is asked about, since not every edit may be reversed.
 */
export async function freezeMachines({ api, kubeconfigFor }: ApiServer): Promise<KubeApi> {
  const rule = (operation: string, resources: string[]) => ({
    operations: [operation],
    apiGroups: ['', 'bootstrap.', 'infrastructure.'].map((prefix) => `${prefix}cluster.x-k8s.io`),
    apiVersions: ['*'],
    resources,
  });
  const resourceRules = [
    rule('CREATE', ['machines', 'machinesets', 'kubeadmconfigs', 'tinkerbellmachines', 'dockermachines']),
    rule('DELETE', ['machines', 'machinesets']),
  ];
  const specs = {
    ValidatingAdmissionPolicy: {
      matchConstraints: { resourceRules },
      matchConditions: NOT_UNDOING,
      validations: [{ expression: 'false', message: 'Machines are frozen' }],
    },
    ValidatingAdmissionPolicyBinding: { policyName: 'frozen', validationActions: ['Deny'] },
  };
  for (const [kind, spec] of Object.entries(specs)) {
    const object = { apiVersion: `${ADMISSION}/v1`, kind, metadata: { name: 'frozen' }, spec };
    await api.write({ verb: 'create', object });
  }
  for (const kind of ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration']) {
    for (const configuration of await api.list({ group: ADMISSION, kind })) {
      const webhooks = configuration.webhooks.map((webhook) => ({
        ...webhook,
        matchConditions: NOT_UNDOING,
      }));
      await api.write({ verb: 'patch', ref: refTo(configuration), patch: { webhooks } });
    }
  }
  const everything = { apiGroups: ['*'], resources: ['*'], verbs: ['*'] };
  return connect({ kubeconfig: await kubeconfigFor('undo', [everything]) });
}
