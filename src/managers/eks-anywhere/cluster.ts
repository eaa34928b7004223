import type { Finding } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { checkAuditPolicy } from './add-on-validity.js';
import { checkMirrorLogin, checkPrerequisites, checkUnwritable } from './cautions.js';
import { isUnreconciled } from './drift.js';
import { checkGitOps, checkSharedFields } from './gitops.js';
import { checkImmutable } from './immutable.js';
import { checkKubeletSettings } from './kubelet.js';
import { checkLatentChanges, checkLiveState, checkSharedConfigs } from './live-state.js';
import { checkAgainstManager, checkManagedClusters } from './management-cluster.js';
import { checkBlanks, checkKeptFields } from './omissions.js';
import { checkLicense, checkRelease, checkReleaseFeatures } from './releases.js';
import { leftoverRounds, roundsOf } from './rounds.js';
import type { Specs, Subject } from './specs.js';
import { stagingOf } from './stages.js';
import { checkValidity } from './validity.js';
import { checkMinors, checkReleaseSkew, checkRunning } from './versions.js';
import { editedConfigs } from './writes.js';

interface PlannedRounds {
  rounds: Round[];
  findings: Finding[];
}

const isError = ({ severity }: Finding) => severity === 'error';

/** Plans one cluster whose specs could be read on both sides. */
export function planCluster(subject: Subject): PlannedRounds {
  const invalid = [...checkValidity(subject.desired)];
  const hasEdits = editedConfigs(subject).length > 0 || isUnreconciled(subject);
  const { rounds, findings } = hasEdits ? planEdits(subject, !invalid.some(isError)) : planLeftovers(subject);
  const checks = [checkBlanks, checkKeptFields, checkSharedFields, checkUnwritable, checkLatentChanges];
  return { rounds, findings: [...invalid, ...checks.flatMap((check) => [...check(subject)]), ...findings] };
}

function planLeftovers(subject: Subject): PlannedRounds {
  const rounds = leftoverRounds(subject);
  return { rounds, findings: rounds.length > 0 ? [...checkLiveState(subject)].filter(isError) : [] };
}

function planEdits(subject: Subject, isValid: boolean): PlannedRounds {
  const badMinors = [...checkMinors(subject)];
  const staging = stagingOf(subject, badMinors.length === 0);
  const { rounds, stages, missingImages, hazards } = roundsOf(subject, staging);

  const untilFirstRollout = stages.slice(0, stages.findIndex(({ isMain }) => isMain) + 1);
  // A fault in the files or a missing image would only be repeated for each round.
  const onTheWay = isValid && missingImages.length === 0 ? stages.slice(0, -1) : [];
  const findings = [
    ...checkLiveState(subject),
    ...checkImmutable(subject),
    ...checkKubeletSettings(subject),
    ...checkAuditPolicy(subject),
    ...checkReleaseFeatures(subject),
    ...badMinors,
    ...checkReleaseSkew(subject),
    ...untilFirstRollout.flatMap(({ specs }) => [...checkRunning(subject, specs)]),
    ...stages.flatMap(({ specs }) => checkRelease(subject, specs)),
    ...checkLicense(subject, stages),
    ...checkAgainstManager(subject),
    ...checkManagedClusters(subject),
    ...checkSharedConfigs(subject),
    ...missingImages,
    ...onTheWay.flatMap(({ specs }, index) => checkRound(rounds[index]?.title, specs)),
    ...hazards,
    ...checkPrerequisites(subject),
    ...checkMirrorLogin(subject),
    ...checkGitOps(subject, rounds),
  ];
  return { rounds, findings };
}

function checkRound(title: string | undefined, specs: Specs): Finding[] {
  return [...checkValidity(specs)].filter(isError).map((finding) => ({
    ...finding,
    code: 'round-invalid',
    message: `The round "${title}" would leave the specs invalid, so split the change or correct its hop image. ${finding.message}`,
  }));
}
