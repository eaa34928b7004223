import type { Step, StepKind } from '../../plan/step.js';
import { traitsOf } from '../../plan/step-traits.js';
import type { Handler, Handlers } from '../handler.js';
import type { PacedRun } from '../run.js';
import { classHandler } from './class.js';
import { withClustersBraked } from './controllers.js';
import { discardHandler } from './discard.js';
import { hardwareHandler, hardwareRemovalHandler } from './hardware.js';
import { kubeadmHandler } from './kubeadm.js';
import { nodesHandler } from './nodes.js';
import { podsHandler } from './pods.js';
import { providerHandlers } from './providers/index.js';
import { releaseHandler } from './release/index.js';
import { specHandler } from './spec.js';
import { stackHandlers } from './stack/index.js';
import { regenerateHandler, removeTemplatesHandler } from './templates.js';

const HANDLERS: Handlers<StepKind, PacedRun> = {
  'spec.update': specHandler,
  'template.regenerate': regenerateHandler,
  'template.remove': removeTemplatesHandler,
  'class.apply': classHandler,
  'kubeadm.sync': kubeadmHandler,
  'pods.await': podsHandler,
  'nodes.rollout': nodesHandler,
  'nodes.replace': nodesHandler,
  'nodes.scale': nodesHandler,
  'nodes.discard': discardHandler,
  'hardware.add': hardwareHandler,
  'hardware.update': hardwareHandler,
  'hardware.remove': hardwareRemovalHandler,
  ...stackHandlers,
  ...providerHandlers,
  'release.install': releaseHandler,
};

export function handlerOf(step: Step): Handler<Step, PacedRun> {
  const handler = HANDLERS[step.kind];
  return traitsOf(step).changesControllers ? withClustersBraked(handler) : handler;
}
