import { controlPlaneView } from '../api/cluster-api.js';
import { controlPlaneStrategy } from '../model/strategy.js';

/** How a control plane is read until its profile says otherwise: by Cluster API's contract. */
export const CONTRACT = {
  view: controlPlaneView,
  strategyOf: controlPlaneStrategy,
};
