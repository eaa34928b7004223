import type { Release } from '../../model/provider-inputs.js';
import { HIDDEN, type Settings } from '../../model/provider-settings.js';
import { type Finding, type FindingPlace, note, warning } from '../../plan/finding.js';
import type { Effect } from '../../plan/steps/base.js';
import { isDefined, unique } from '../../support/collections.js';
import { parseImage } from '../../support/image.js';
import { listOf } from '../../support/words.js';

/** One release of a provider or of cert-manager taking the place of another. */
export interface Replacement {
  /** Such as `cluster-api v1.11.2`. */
  title: string;
  place: FindingPlace;
  /** By Deployment name. */
  before: Record<string, Settings>;
  /** The old release with its own defaults, if it could be fetched. */
  shipped?: Release;
  release: Release;
  /** `before` is what the cluster runs now, and not what an earlier hop will have installed. */
  isLive: boolean;
}

type Change = { key: string; before?: string; after?: string };

function changesOf({ before, release, isLive }: Replacement, name: string): Change[] {
  const [old, next] = [before[name] ?? {}, release.deployments[name] ?? {}];
  const differing = isLive ? release.hiddenChanges[name] : [];
  return unique([...Object.keys(old), ...Object.keys(next)])
    .map((key) => {
      const isHiddenChange = old[key] === HIDDEN && next[key] === HIDDEN && differing?.includes(key);
      return { key, before: old[key], after: isHiddenChange ? '(hidden, another value)' : next[key] };
    })
    .filter((change) => change.before !== change.after);
}

export function settingEffects(replacement: Replacement): Effect[] {
  const { before, release } = replacement;
  // With no Deployment to compare with, every setting would pass for a change.
  if (Object.keys(before).length === 0) return [];
  return unique([...Object.keys(before), ...Object.keys(release.deployments)]).flatMap((name) => {
    const changes = changesOf(replacement, name);
    if (changes.length === 0) return [];
    const side = (which: 'before' | 'after') =>
      Object.fromEntries(
        changes.map((change) => [change.key, change[which]]).filter(([, value]) => isDefined(value)),
      );
    return {
      subject: `Deployment/${name}`,
      before: before[name] ? side('before') : null,
      after: release.deployments[name] ? side('after') : null,
    };
  });
}

/** Any changed setting counts, except a new image tag and a stopped controller that starts again. */
function isLoss({ key, before, after = '' }: Change): boolean {
  if (before === undefined || (key === 'replicas' && before === '0')) return false;
  return !/[ -]image$/.test(key) || parseImage(before)?.repository !== parseImage(after)?.repository;
}

/** A setting that the old release came with is nobody's choice, so the new release is free to change it. */
function isAsShipped({ shipped, isLive }: Replacement, name: string, { key, before }: Change): boolean {
  if (before !== shipped?.deployments[name]?.[key]) return false;
  return before !== HIDDEN || (isLive && shipped?.hiddenChanges[name]?.includes(key) === false);
}

/** clusterctl does not record the variables of an installation or later edits, so an upgrade resets them. */
export function settingFindings(replacement: Replacement): Finding[] {
  const { title, place, before, shipped, release, isLive } = replacement;
  const doubt = shipped
    ? ''
    : " Some may only be the old release's defaults: its components could not be fetched.";
  const remedy = release.bundled ? '' : 'set its variable or image override for clusterctl, or ';
  return Object.entries(release.deployments).flatMap(([name, settings]) => {
    const lost = changesOf(replacement, name)
      .filter((change) => isLoss(change) && !isAsShipped(replacement, name, change))
      .map((change) => `${change.key} (${change.before} -> ${change.after ?? 'unset'})`);
    const hidden = Object.keys(settings).filter(
      (key) => settings[key] === HIDDEN && before[name]?.[key] === HIDDEN,
    );
    const findings: Finding[] = [];
    if (lost.length > 0) {
      const message = `${title} resets settings of Deployment/${name}: ${listOf(lost, 20)}. To keep one, ${remedy}edit the Deployment again afterwards.${doubt}`;
      findings.push(warning('provider-settings-reset', message, place));
    }
    if (isLive && hidden.length > 0 && !release.hiddenChanges[name]) {
      const message = `Whether ${title} changes ${listOf(hidden)} in Deployment/${name} is unknown, as a snapshot hides their values. Plan against the cluster to compare them.`;
      findings.push(note('provider-settings-unknown', message, place));
    }
    return findings;
  });
}

export function secretFindings({ title, place, release, isLive }: Replacement): Finding[] {
  if (!isLive || release.secrets.length === 0) return [];
  const secrets = listOf(release.secrets.map((name) => `Secret/${name}`));
  const message = `${title} makes ${secrets} anew from its components and today's variables. Check that those hold the credentials in use.`;
  return [warning('provider-secrets-replaced', message, place)];
}
