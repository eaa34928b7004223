import type { KubeApi } from '../../kube/api.js';
import { Engine } from '../engine/engine.js';
import type { Settings } from '../engine/pass.js';
import { clusterController } from './cluster-api/cluster.js';
import { controlPlaneController } from './cluster-api/control-plane.js';
import { healthCheckController } from './cluster-api/health-check.js';
import { machineController } from './cluster-api/machine.js';
import { machineDeploymentController } from './cluster-api/machine-deployment.js';
import { machinePoolController } from './cluster-api/machine-pool.js';
import { machineSetController } from './cluster-api/machine-set.js';
import { hostedControllers } from './control-planes/hosted.js';
import { k0sController } from './control-planes/k0s.js';
import { k3sController } from './control-planes/k3s.js';
import { rke2Controller } from './control-planes/rke2.js';
import { talosController } from './control-planes/talos.js';
import { deploymentController } from './deployment.js';
import { eksAnywhereController } from './eks-anywhere/controller.js';
import {
  bmcController,
  bmcJobController,
  genericMachineController,
  workflowController,
} from './metal/hosts.js';
import { tinkerbellMachineController } from './metal/tinkerbell-machine.js';
import { bareMetalHostController } from './metal3/host.js';
import { metal3MachineController } from './metal3/machine.js';
import { clusterClassController, topologyController } from './topology/controller.js';

export function engineFor(api: KubeApi, now: () => number, settings: Settings): Engine {
  const controllers = [
    eksAnywhereController,
    clusterClassController,
    topologyController(),
    clusterController,
    controlPlaneController,
    rke2Controller,
    k3sController,
    talosController,
    k0sController,
    ...hostedControllers,
    machineDeploymentController,
    machineSetController,
    machinePoolController,
    machineController,
    healthCheckController,
    tinkerbellMachineController(),
    metal3MachineController,
    bareMetalHostController,
    genericMachineController,
    workflowController,
    bmcController,
    bmcJobController,
    deploymentController,
  ];
  return new Engine(api, now, controllers, settings);
}
