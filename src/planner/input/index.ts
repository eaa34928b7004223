import { INVENTORIES } from '../../hosts/registry.js';
import { Kind } from '../../kube/kinds.js';
import { isType, objectName } from '../../kube/objects.js';
import { requireWellFormed } from '../../model/upstreams.js';
import type { Finding } from '../../plan/finding.js';
import { traitsOf } from '../../plan/step-traits.js';
import { uniqueBy } from '../../support/collections.js';
import type { Contribution, PlanContext } from '../context.js';
import { documentsIn } from '../hardware/documents.js';
import { policyDocuments } from '../schedule/policy.js';
import { documentFor, documentsOf } from '../scope.js';
import { STACK_REQUESTS } from '../stack/index.js';
import { checkReadable, clusterDocuments, warnNotWritten } from './documents.js';
import { checkApiVersions, checkFieldNames, checkWrites } from './fields.js';
import { checkClustersLeftOut, checkPruned, checkUnread } from './omissions.js';

/**
 * Accounts for what the planners have not. After this, every document and field matches, is planned, is named in a
 * warning, or blocks. So a plan with no step, warning or error means that everything matched.
 */
export function accountForInput(context: PlanContext, { steps, findings }: Contribution): Finding[] {
  const { desired, snapshot } = context;
  const installed = new Set(steps.map((step) => traitsOf(step).installs));
  const ofClusters = clusterDocuments(context);
  const ofHosts = INVENTORIES.flatMap((inventory) => documentsIn(context, inventory));
  for (const { object, locate } of ofHosts) requireWellFormed(object, locate);
  const written = steps
    .flatMap(({ writes }) => writes)
    .flatMap(({ object }) => documentFor(context, object) ?? []);
  const compared = new Set([
    ...ofClusters,
    ...ofHosts,
    ...written.filter(({ object }) => !STACK_REQUESTS.some((kind) => isType(object, kind))),
  ]);
  // These ask for something, and describe no object to be written.
  const requests = new Set([
    ...policyDocuments(desired),
    ...documentsOf(context, Kind.provider, ...(installed.has('charts') ? STACK_REQUESTS : [])),
  ]);
  const named = new Set(findings.filter(({ severity }) => severity !== 'info').map(({ object }) => object));
  const others = desired.documents.filter(
    (document) =>
      !compared.has(document) && !requests.has(document) && !named.has(objectName(document.object)),
  );
  // A provider's upgrade replaces its CRDs before any spec is written.
  const schemas = installed.has('providers') ? undefined : snapshot.schemas;
  const faults = [
    ...[...compared].flatMap((document) => [
      ...checkApiVersions(document, schemas, context.fleet.objects),
      ...checkFieldNames(document, schemas),
    ]),
    ...checkWrites(context, steps, schemas),
  ];
  const said = new Set(findings.map(({ message }) => message));
  return [
    ...checkUnread(desired),
    ...uniqueBy(faults, ({ message }) => message).filter(({ message }) => !said.has(message)),
    ...checkReadable(context, ofClusters),
    ...warnNotWritten(context, others),
    ...checkPruned(context, ofClusters),
    ...checkClustersLeftOut(context, steps),
  ];
}
