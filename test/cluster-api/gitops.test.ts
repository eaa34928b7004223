import { describe, expect, it } from 'vitest';
import { gitOpsToolOf } from '../../src/model/gitops.js';
import { planEdit, set, workerTemplate } from './site.js';

const plan = (edit?, options?) => planEdit('cluster-api', edit, options);
const trackingId = (id) => ({ annotations: { 'argocd.argoproj.io/tracking-id': id } });
const instance = { labels: { 'app.kubernetes.io/instance': 'edge' } };
const managedBy = (manager, fieldsV1?) => ({ managedFields: [{ manager, operation: 'Update', fieldsV1 }] });

describe('who applies an object', () => {
  it.each([
    ['Flux', { labels: { 'kustomize.toolkit.fluxcd.io/name': 'sites' } }],
    ['Flux', { labels: { 'helm.toolkit.fluxcd.io/name': 'sites', ...instance.labels } }],
    ['Argo CD', trackingId('sites:cluster.x-k8s.io/Cluster:metal/edge')],
    ['Argo CD', { labels: { 'argocd.argoproj.io/instance': 'sites' } }],
    ['Argo CD', { ...instance, ...managedBy('argocd-controller') }],
    [
      'Argo CD',
      managedBy('argocd-controller', { 'f:metadata': { 'f:labels': { 'f:example.com/app': {} } } }),
    ],
    [undefined, trackingId('sites:cluster.x-k8s.io/Cluster:metal/other')],
    [undefined, { ...instance, ...managedBy('helm') }],
    [undefined, managedBy('argocd-controller', { 'f:spec': {} })],
  ])('is %s with %j', (tool, marks) => {
    const metadata = { name: 'edge', namespace: 'metal', ...marks };
    expect(gitOpsToolOf({ apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', metadata })).toBe(tool);
  });

  it('is named in the plan and in its findings', () => {
    const { clusters, findings } = plan(set(workerTemplate, { imageLookupOSVersion: '24.04' }), {
      live: ({ get }) => Object.assign(get('Cluster').metadata, instance, managedBy('argocd-controller')),
    });
    expect(clusters).toMatchObject([{ gitOps: true, gitOpsTool: 'Argo CD' }]);
    expect(findings).toMatchObject([
      { code: 'gitops-template-edited', message: expect.stringMatching(/^Argo CD/) },
    ]);
  });
});
