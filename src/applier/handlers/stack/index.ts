import type { Handlers } from '../../handler.js';
import { chartUninstall } from './chart-uninstall.js';
import { chartUpgrade } from './chart-upgrade.js';
import { crdAdopt } from './crd-adopt.js';
import { crdDelete } from './crd-delete.js';
import { crdMigrate } from './crd-migrate.js';

export const stackHandlers: Handlers<
  'chart.upgrade' | 'chart.uninstall' | 'crd.adopt' | 'crd.migrate' | 'crd.delete'
> = {
  'chart.upgrade': chartUpgrade,
  'chart.uninstall': chartUninstall,
  'crd.adopt': crdAdopt,
  'crd.migrate': crdMigrate,
  'crd.delete': crdDelete,
};
