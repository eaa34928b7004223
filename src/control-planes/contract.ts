import { controlPlaneView } from '../api/cluster-api.js';
import { controlPlaneStrategy } from '../model/strategy.js';
import { count } from '../support/words.js';

/** How a control plane is read until its profile says otherwise: by Cluster API's contract, with etcd on its Machines. */
export const CONTRACT = {
  view: controlPlaneView,
  strategyOf: controlPlaneStrategy,
  checkQuorum: (serving: number, members: number) =>
    serving <= members / 2 ? `etcd would have ${serving} of ${count(members, 'member')} healthy` : undefined,
};
