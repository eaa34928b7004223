import type { GitOpsTool } from '../../model/gitops.js';
import type { Finding } from '../../plan/finding.js';
import type { Round } from '../../planner/change.js';
import { checkAuditPolicy } from './add-on-validity.js';
import { checkBlanks } from './blanks.js';
import {
  checkMirrorLogin,
  checkOldCniFormat,
  checkOneMerge,
  checkPrerequisites,
  checkUnwritable,
} from './cautions.js';
import { isUnreconciled } from './drift.js';
import { checkImmutable } from './immutable.js';
import { checkKeptFields } from './kept-fields.js';
import { checkKubeletSettings } from './kubelet.js';
import { checkDormantChanges, checkLiveState, checkSharedConfigs } from './live-state.js';
import { checkAgainstManager, checkLicense, checkRelease, checkReleaseFeatures } from './releases.js';
import { leftoverRounds, roundsOf } from './rounds.js';
import { checkClimb, checkReleaseSkew, checkRunning } from './skew.js';
import { type Stage, stagingOf } from './stages.js';
import type { Subject } from './subject.js';
import { checkValidity } from './validity.js';
import { editedConfigs } from './writes.js';

interface PlannedRounds {
  rounds: Round[];
  findings: Finding[];
}

const isError = ({ severity }: Finding) => severity === 'error';

/** Plans one cluster whose specs could be read on both sides. */
export function planCluster(subject: Subject, gitOpsTool: GitOpsTool | undefined): PlannedRounds {
  const invalid = checkValidity(subject.desired);
  const hasEdits = editedConfigs(subject).length > 0 || isUnreconciled(subject);
  const { rounds, findings } = hasEdits ? planEdits(subject, !invalid.some(isError)) : planLeftovers(subject);
  if (gitOpsTool && hasEdits) {
    findings.push(...checkOneMerge(subject, rounds, gitOpsTool), ...checkOldCniFormat(subject, gitOpsTool));
  }
  return {
    rounds,
    findings: [
      ...invalid,
      ...checkBlanks(subject),
      ...checkKeptFields(subject.desired, gitOpsTool),
      ...checkUnwritable(subject),
      ...checkDormantChanges(subject),
      ...findings,
    ],
  };
}

function planLeftovers(subject: Subject): PlannedRounds {
  const rounds = leftoverRounds(subject);
  return { rounds, findings: rounds.length > 0 ? [...checkLiveState(subject)].filter(isError) : [] };
}

function planEdits(subject: Subject, isValid: boolean): PlannedRounds {
  const climb = [...checkClimb(subject)];
  const { rounds, stages, missingImages, hazards } = roundsOf(
    subject,
    stagingOf(subject, climb.length === 0),
  );

  const untilFirstRollout = stages.slice(0, stages.findIndex(({ isMain }) => isMain) + 1);
  // A fault in the files or a missing image would only be repeated for each round.
  const onTheWay = isValid && missingImages.length === 0 ? stages.slice(0, -1) : [];
  const findings = [
    ...checkLiveState(subject),
    ...checkImmutable(subject),
    ...checkKubeletSettings(subject),
    ...checkAuditPolicy(subject),
    ...checkReleaseFeatures(subject),
    ...climb,
    ...checkReleaseSkew(subject),
    ...untilFirstRollout.flatMap(({ specs }) => [...checkRunning(subject, specs)]),
    ...stages.flatMap(({ specs }) => checkRelease(subject, specs)),
    ...checkLicense(subject, stages),
    ...checkAgainstManager(subject),
    ...checkSharedConfigs(subject),
    ...missingImages,
    ...onTheWay.flatMap(checkStage),
    ...hazards,
    ...checkPrerequisites(subject),
    ...checkMirrorLogin(subject),
  ];
  return { rounds, findings };
}

function checkStage({ title, specs }: Stage): Finding[] {
  return checkValidity(specs)
    .filter(isError)
    .map((finding) => ({
      ...finding,
      code: 'round-invalid',
      message: `The round "${title}" would leave the specs invalid, so split the change or correct its hop image. ${finding.message}`,
    }));
}
