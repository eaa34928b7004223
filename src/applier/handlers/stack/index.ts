import { chartUninstall } from './chart-uninstall.js';
import { chartUpgrade } from './chart-upgrade.js';
import { crdAdopt, crdDelete, crdMigrate } from './crds.js';

export const stackHandlers = {
  'chart.upgrade': chartUpgrade,
  'chart.uninstall': chartUninstall,
  'crd.adopt': crdAdopt,
  'crd.migrate': crdMigrate,
  'crd.delete': crdDelete,
};
