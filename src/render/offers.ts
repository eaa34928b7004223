import { CERT_MANAGER, providerLabel } from '../model/provider.js';
import type { Finding } from '../plan/finding.js';
import { isBlocked } from '../plan/plan.js';
import type { Offer, ProviderReport } from '../planner/providers/offers.js';
import { plainText } from '../support/terminal.js';
import { listOf } from '../support/words.js';
import { aligned, paragraphs } from './terminal.js';

const HEADINGS = ['PROVIDER', 'NAMESPACE', 'INSTALLED'];

function findingLines(findings: Finding[]): string[] {
  return findings.map(({ severity, message }) => (severity === 'info' ? message : `${severity}: ${message}`));
}

function nextCell(next: string | undefined, via: string[] = []): string {
  if (next === undefined) return 'up to date';
  return via.length > 0 ? `${next}, by way of ${listOf(via)}` : next;
}

function adviceOn(offer: Offer): string {
  if (isBlocked(offer)) return 'This offer cannot be taken as it is.';
  const hasWork = offer.certManager?.next !== undefined || offer.providers.some(({ next }) => next);
  return hasWork
    ? `To take it: refit plan --contract ${offer.contract} --out plan.json`
    : 'Nothing to upgrade.';
}

function offerBlocks(offer: Offer): string[][] {
  const { contract, providers, certManager, findings } = offer;
  const rows = [
    [...HEADINGS, 'NEXT'],
    certManager
      ? [CERT_MANAGER, CERT_MANAGER, certManager.version, nextCell(certManager.next)]
      : [CERT_MANAGER, '-', '-', 'managed elsewhere'],
    ...providers.map((line) => [
      providerLabel(line),
      line.namespace,
      line.version,
      nextCell(line.next, line.via),
    ]),
  ];
  const notes = [...findingLines(findings), adviceOn(offer)].map((line) => `  ${line}`);
  return [[`Contract ${contract}`, ...aligned(rows)], notes];
}

export function renderOffers({ installed, offers, findings }: ProviderReport): string {
  const inventory = installed.map((line) => [providerLabel(line), line.namespace, line.version]);
  const blocks = [
    offers.length === 0 && installed.length > 0 ? aligned([HEADINGS, ...inventory]) : [],
    ...offers.flatMap(offerBlocks),
    findingLines(findings),
  ];
  return plainText(paragraphs(blocks).trimEnd());
}
