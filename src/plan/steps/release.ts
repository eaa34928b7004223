import * as z from 'zod';
import { EKSA_NAMESPACE, EksaKind } from '../../kube/kinds.js';
import { refOf } from '../../kube/objects.js';
import { containerImages } from '../../model/provider-settings.js';
import { CONTROLLER, distributionRef, type InstalledRelease, recordRef } from '../../model/release.js';
import { objectRefSchema } from '../../model/snapshot.js';
import { stepSchema } from './base.js';
import { pinnedReleaseSchema, versionSchema } from './providers.js';

const fileSchema = z.object({ reference: z.string(), digest: z.string() });

export const releaseSteps = [
  /** The controller, then the release objects, and last its `writes`, which record that the release is installed. */
  stepSchema('release.install', {
    from: versionSchema,
    to: versionSchema,
    /** The management cluster. */
    manager: objectRefSchema,
    controller: pinnedReleaseSchema,
    bundles: z.object({ name: z.string(), file: fileSchema }),
    /** The files with EKS Distro's CRD. */
    definitions: z.array(fileSchema),
    distributions: z.array(
      z.object({
        minor: z.string(),
        name: z.string(),
        version: z.string(),
        upgrader: z.string().optional(),
        file: fileSchema,
      }),
    ),
  }),
] as const;

export function installedBy(step: z.infer<(typeof releaseSteps)[0]>): InstalledRelease {
  const { to: version, manager, controller, bundles, distributions } = step;
  return {
    version,
    manager,
    images: [...containerImages(controller.deployments[CONTROLLER.name] ?? {}).values()],
    objects: [
      refOf(EksaKind.bundles, EKSA_NAMESPACE, bundles.name),
      recordRef(version),
      ...distributions.map(({ name }) => distributionRef(name)),
    ],
  };
}
