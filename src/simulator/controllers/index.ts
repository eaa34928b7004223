import type { KubeApi } from '../../kube/api.js';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/pass.js';
import { timingFor } from '../timing.js';
import { clusterController } from './cluster-api/cluster.js';
import { controlPlaneController } from './cluster-api/control-plane.js';
import { healthCheckController } from './cluster-api/health-check.js';
import { machineController } from './cluster-api/machine.js';
import { machineDeploymentController } from './cluster-api/machine-deployment.js';
import { machinePoolController } from './cluster-api/machine-pool.js';
import { machineSetController } from './cluster-api/machine-set.js';
import { deploymentController } from './deployment.js';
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
  /** Decides the generated names, and with them the order in which a group's machines are replaced. */
  seed?: number;
  /** Whether failed Machines are replaced. They are unless this is false. */
  healthChecks?: boolean;
  /** For a snapshot whose inventory is not known: every machine finds a host, and none is named. */
  endlessHosts?: boolean;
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
  return new Engine(api, now, controllers, {
    timing: timingFor(options.minutesPerHost),
    seed,
    clusterApi,
    healthChecks,
    endlessHosts,
    workloadKubeconfig,
  });
}
