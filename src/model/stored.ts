import { generationOf, goDuration } from '../api/conversion.js';
import { asStoredControlPlane } from '../control-planes/registry.js';
import type { KubeObject } from '../kube/objects.js';
import { parseDuration, SECOND } from '../support/duration.js';
import { mapTexts } from '../support/fields.js';

export const DURATION_FIELD = /(Timeout|\.timeout|\.timeoutForControlPlane|\.ttl|Period)$/;

const VERSION_FIELD = /^spec\.(template\.spec\.|topology\.)?version$/;
/** Under these, a field with a duration's name holds the user's own text. */
const USER_DATA = /\.(variables|patches)\b|xtraArgs/;

/** Normalises versions and durations as Cluster API stores them, so that a write can be recognised afterwards. */
export function asStored(file: KubeObject): KubeObject {
  if (!generationOf(file)) return asStoredControlPlane(file);
  return mapTexts(file, (text, path) => {
    if (VERSION_FIELD.test(path)) return text.replace(/^(?=\d)/, 'v');
    const isDuration = path.startsWith('spec.') && DURATION_FIELD.test(path) && !USER_DATA.test(path);
    const milliseconds = isDuration ? parseDuration(text) : undefined;
    return milliseconds === undefined || milliseconds % SECOND ? text : goDuration(milliseconds / SECOND);
  });
}
