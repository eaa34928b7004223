// Stands in for a site's admission policy, when `rewriteMachineSets` asks for one.
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Kind } from '../../../src/kube/kinds.js';
import type { StandIn } from './stand-in.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');
const PATCH = base64(
  JSON.stringify([{ op: 'add', path: '/spec/template/spec/failureDomain', value: 'default' }]),
);

export const admission: StandIn = ({ api, mirror, faults, certificate, signal }) => {
  const server = createServer(certificate, async (request, response) => {
    const review = await json(request);
    const answer = { uid: review.request.uid, allowed: true, patchType: 'JSONPatch', patch: PATCH };
    response
      .setHeader('Content-Type', 'application/json')
      .end(JSON.stringify({ ...review, response: answer }));
  });

  return async () => {
    if (!faults.latent.rewrittenSets || server.listening) return;
    await once(server.listen({ port: 0, host: '127.0.0.1', signal }), 'listening');
    const { namespace } = mirror.all(Kind.cluster)[0].metadata;
    const webhook = {
      name: 'sets.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      timeoutSeconds: 30,
      clientConfig: {
        url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
        caBundle: base64(certificate.cert),
      },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      rules: [
        {
          apiGroups: [Kind.machineSet.group],
          apiVersions: ['*'],
          resources: ['machinesets'],
          operations: ['CREATE'],
        },
      ],
    };
    const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' };
    await api.write({
      verb: 'create',
      object: { ...type, metadata: { name: namespace }, webhooks: [webhook] },
    });
  };
};
