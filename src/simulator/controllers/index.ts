import type { KubeApi } from '../../kube/api.js';
import { deploymentController } from '../deployments.js';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/pass.js';
import { type Timing, timingFor } from '../timing.js';
import { clusterController } from './cluster-api/cluster.js';
import { controlPlaneController } from './cluster-api/control-plane.js';
import { healthCheckController } from './cluster-api/health-check.js';
import { machineController } from './cluster-api/machine.js';
import { machineDeploymentController } from './cluster-api/machine-deployment.js';
import { machinePoolController } from './cluster-api/machine-pool.js';
import { machineSetController } from './cluster-api/machine-set.js';
import { eksAnywhereController } from './eks-anywhere/controller.js';
import {
  bmcController,
  bmcJobController,
  genericMachineController,
  workflowController,
} from './metal/hosts.js';
import { tinkerbellMachineController } from './metal/tinkerbell-machine.js';
import { clusterClassController, topologyController } from './topology/controller.js';

export interface ControllerOptions {
  /** One host's whole cycle: provision, join, drain and release. 20 unless given. */
  minutesPerHost?: number;
  /** Single durations, in place of those that follow from `minutesPerHost`. */
  timing?: Partial<Timing>;
  /** Decides the generated names, and with them the order in which a group's machines are replaced. */
  seed?: number;
  /** Whether failed Machines are replaced. They are unless this is false. */
  healthChecks?: boolean;
  /** For a snapshot whose inventory is not known: every machine finds a host, and none is named. */
  endlessHosts?: boolean;
  /** Starts with `faults.raceClaims` in force. */
  doubleClaims?: boolean;
}

export function engineFor(
  api: KubeApi,
  now: () => number,
  options: ControllerOptions & Pick<Settings, 'clusterApi' | 'workloadKubeconfig'>,
): Engine {
  const { clusterApi, workloadKubeconfig, seed = 0, healthChecks = true, endlessHosts } = options;
  const controllers = [
    eksAnywhereController(),
    clusterClassController,
    topologyController(),
    clusterController,
    controlPlaneController(),
    machineDeploymentController,
    machineSetController,
    machinePoolController,
    machineController,
    healthCheckController,
    tinkerbellMachineController(),
    genericMachineController,
    workflowController,
    bmcController,
    bmcJobController,
    deploymentController,
  ];
  const timing = { ...timingFor(options.minutesPerHost), ...options.timing };
  const engine = new Engine(api, now, controllers, {
    timing,
    seed,
    clusterApi,
    healthChecks,
    endlessHosts,
    workloadKubeconfig,
  });
  if (options.doubleClaims) engine.faults.raceClaims();
  return engine;
}
