import { inCluster, stepSchema } from './base.js';

export const kubeadmSteps = [stepSchema('kubeadm.sync', inCluster)] as const;
