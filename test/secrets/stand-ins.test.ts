// What an export writes in place of hidden text must never reach a cluster.

import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { faultInFiles } from '../../src/applier/secrets.js';
import { exportFrom } from '../../src/engine/export.js';
import { inputsFrom } from '../../src/inputs/inputs.js';
import { Bindings } from '../../src/plan/bindings.js';
import { blanked } from '../../src/secrets/placeholders.js';
import { textsOf } from '../../src/support/fields.js';
import { planOn } from '../support/operator.js';
import { memoryWorld } from '../support/world.js';
import { releasedEdit, siteFiles, workflow } from './site.js';

const edited = (files, from, to) => files.map((file) => ({ ...file, text: file.text.replace(from, to) }));
const troubles = ({ findings }) => findings.filter(({ severity }) => severity !== 'info');

async function exported(edit?) {
  const world = await memoryWorld({ files: siteFiles(edit) });
  return { world, files: (await exportFrom(world.api)).files };
}

let files;
beforeAll(async () => {
  ({ files } = await exported());
});

test('each is a mapping, which a server refuses in place of text', () => {
  const texts = parseAllDocuments(files[0].text).flatMap((document) => [...textsOf(document.toJS())]);
  const paths = texts.filter(([, text]) => text.includes('(kept)')).map(([path]) => path);
  expect(paths).toContain('spec.template.spec.templateOverride.onlyForRefit');
  expect(paths.filter((path) => !path.endsWith('.onlyForRefit'))).toEqual([]);
});

test.each([
  ['has lost its key', /- onlyForRefit: /, '- ', 'would write this "(kept)" to your nodes'],
  ['is cut short', /(: \(kept\)<\w{8})\w+>/, '$1', 'has lost part of its digest'],
])('one that %s is refused', (_, from, to, message) => {
  expect(() => inputsFrom(edited(files, from, to))).toThrow(message);
});

test('an edit to the text around one is written with the real text', async () => {
  const { world, files } = await exported();
  const { apply } = await planOn(world, edited(files, 'ubuntu-a', 'ubuntu-b'));
  expect(await apply()).toMatchObject({ outcome: 'done' });
  const texts = world.api.objects().flatMap((object) => [...textsOf(object).values()]);
  expect(texts).toContain(workflow({ image: 'ubuntu-b' }));
  expect(texts.filter((text) => text.includes('(kept)'))).toEqual([]);
});

test('one is not taken for new hidden text, even by a plan that has no digests of that', async () => {
  const { world } = await exported();
  const { plan, secrets } = await planOn(world, siteFiles(releasedEdit));
  const write = plan.steps
    .flatMap(({ writes }) => writes)
    .find(({ object }) => object.kind === 'KubeadmControlPlane');
  const old = { write: blanked(write), bindings: new Bindings({}) };
  expect(faultInFiles(old, { secrets })).toBeUndefined();
  expect(faultInFiles(old, inputsFrom(files))?.message).toContain('is in none of the files');
});

test('a plan warns of one that a GitOps tool would have to apply', async () => {
  const { world, files } = await exported(({ objects }) => {
    const { metadata } = objects.find(({ kind }) => kind === 'KubeadmControlPlane');
    metadata.labels = { 'kustomize.toolkit.fluxcd.io/name': 'edge' };
  });
  const { plan } = await planOn(world, files);
  expect(plan.steps).toEqual([]);
  expect(troubles(plan)).toMatchObject([{ code: 'kept-under-gitops' }]);
});

test('a lab that is built from an export plans nothing for it', async () => {
  const { plan } = await planOn(await memoryWorld({ files }), files);
  expect([...plan.steps, ...troubles(plan)]).toEqual([]);
});
