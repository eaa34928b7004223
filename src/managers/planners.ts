import { planClusterApi } from './cluster-api/planner.js';
import { renderTopologies } from './cluster-class/assume.js';
import { planClusterClass } from './cluster-class/planner.js';
import { asWritten } from './eks-anywhere/export.js';
import { HARDWARE_GATE } from './eks-anywhere/gate.js';
import { planEksAnywhere } from './eks-anywhere/planner.js';
import type { ClusterManager, ManagerPlanner } from './manager.js';

export const MANAGER_PLANNERS: Record<ClusterManager['name'], ManagerPlanner> = {
  'eks-anywhere': { plan: planEksAnywhere, gate: HARDWARE_GATE, asWritten },
  'cluster-api': { plan: planClusterApi },
  'cluster-class': { plan: planClusterClass, assume: renderTopologies },
};

export const hardwareGateOf = ({ manager }: { manager: ClusterManager }) =>
  MANAGER_PLANNERS[manager.name].gate;
