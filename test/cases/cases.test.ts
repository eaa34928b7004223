// Each folder under REFIT_CASES has a `current` and a `desired` side. These are the results that they must give.

import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { plan, rehearse, renderPlan } from '../../src/index.js';
import { hasServerTools } from '../support/api-server.js';

const { REFIT_CASES } = process.env;

async function planOf(name, options = {}) {
  const [desired, current] = ['desired', 'current'].map((side) => join(REFIT_CASES, name, side));
  const made = await plan({ files: [desired], current: [current], variables: {}, ...options });
  return { made, text: (await renderPlan(made, 'text', { width: 1000 })).replace(/ +/g, ' ') };
}

const errorsOf = ({ findings }) => findings.filter(({ severity }) => severity === 'error');

describe.skipIf(!REFIT_CASES)('the case', () => {
  test.each([
    ['argo-cd-owner', 'gitops-template-edited', /Argo CD would write/],
    ['class-template-by-variable', 'template-outside-class', /lab-own/],
    ['host-takes-cluster-address', 'host-address-in-use', /w-2 .* control-plane endpoint/],
    ['ignored-edit-says-no-changes', 'immutable-field', /Metal3DataTemplate\/net cannot be edited/],
    ['metal3-no-spare', 'spares-short', /role=cp .*missing 1.*set maxSurge 0/],
    ['reserved-node-label', 'node-label-refused', /node-role.kubernetes.io\/gpu/],
    ['stack-loses-last-worker', 'stack-without-node', /maxSurge 1.*v0.22.8/],
    ['workflow-invalid', 'workflow-invalid', /TinkerbellMachineTemplate\/lab-w.*not valid YAML/],
    ['workflow-wrong-disk', 'workflow-wrong-disk', /w-2.*\/dev\/nvme0n1.*\/dev\/sda/],
  ])('%s blocks with %s alone', async (name, code, pattern) => {
    const errors = errorsOf((await planOf(name)).made);
    expect([...new Set(errors.map((error) => error.code))]).toEqual([code]);
    expect(errors[0].message).toMatch(pattern);
  });

  test.for([
    ['added-hosts-fate-unsaid', /cp-2 and cp-3 stay spares/],
    ['class-go-template-vague', /2 nodes will be replaced.*image.url: "\S+b1.raw" → "\S+b2.raw"/s],
    ['false-new-machines-only', /no node is replaced/, /built afterwards/],
    ['hardware-yaml-added', /1 spare: cp-2/],
    ['init-and-join-vague', /3 nodes will be replaced/],
    ['hosted-control-plane', /\b1 node will be replaced/],
    ['k0s-in-place', /Upgrade in place 3 nodes/, /will be replaced/],
    ['other-control-plane-template-lost', /3 nodes will be replaced/, /nothing refers/],
    ['kubeadm-steps-on-rke2-class', /5 nodes will be replaced/, /kubeadm/],
    ['kustomize-ignored', /v1.33.5 → v1.34.2/],
    ['no-artifact-list', /Fetched during apply\n file http:\/\/192.0.2.5\/ubuntu-kube-1-34.gz/],
    ['no-bmc', /warning host-without-bmc/],
    ['other-control-plane-rehearsal', /3 nodes will be replaced/],
    ['other-control-plane-vague', /3 nodes will be replaced/],
    ['provider-api-version', /^No changes/],
    ['referenced-object-not-created', /\+ Metal3DataTemplate\/net-2/, /document-ignored/],
    ['metal3-hosts-unnamed', /3 in use: srv-1 srv-2 srv-3\n 1 spare: srv-4/],
    ['metal3-node-reuse', /returns to its own host.*no rootDeviceHints/s, /disk of a wiped host is lost/],
    ['renamed-template-no-diff', /lab-w-2 differs from lab-w-1 in image.checksum and image.url\n/],
    ['shell-variables', /3 nodes will be replaced/],
    ['stack-worker-image', /^No changes/],
    ['stale-image', /warning image-version-differs/],
    ['stuck-edit-revert-blocked', /no node is replaced/],
    ['unchanged-files-shown-changed', /changes in preKubeadmCommands\n/, /files\[/],
    ['version-without-v', /^No changes/],
  ])('%s plans, and rehearses', async ([name, said, unsaid], { skip }) => {
    skip(name === 'kustomize-ignored' && !hasServerTools, 'needs kubectl');
    const { made, text } = await planOf(name);
    expect(errorsOf(made)).toEqual([]);
    expect(text).toMatch(said);
    if (unsaid) expect(text).not.toMatch(unsaid);
    expect(await rehearse(made)).toMatchObject({ outcome: 'done' });
  });

  test('provider-upgrade-claims-no-wipe warns that lab may roll', async () => {
    const name = 'provider-upgrade-claims-no-wipe';
    // Its configuration finds the repository through PWD.
    vi.stubEnv('PWD', join(REFIT_CASES, name));
    const { text } = await planOf(name, { config: join(REFIT_CASES, name, 'clusterctl.yaml') });
    expect(text).toMatch(/warning controllers-change\s+refit cannot know .* every machine of lab/s);
    expect(text).not.toMatch(/No host|no node is replaced/);
  });
});
