import type { KubeObject } from '../kube/objects.js';
import { parseDuration, SECOND } from '../support/duration.js';
import { mapTexts } from '../support/fields.js';
import { generationOf, goDuration } from './conversion.js';

export const DURATION_FIELD = /(Timeout|\.timeout|\.timeoutForControlPlane|\.ttl|Period)$/;

const VERSION_FIELD = /^spec\.(template\.spec\.|topology\.)?version$/;
/** Under these, a field that is named like a duration is the user's own text. */
const USER_DATA = /\.(variables|patches)\b|xtraArgs/;

/** A file's object as Cluster API's webhooks will spell it, so that what is written can be found there afterwards. */
export function asStored(file: KubeObject): KubeObject {
  if (!generationOf(file)) return file;
  return mapTexts(file, (text, path) => {
    if (VERSION_FIELD.test(path)) return text.replace(/^(?=\d)/, 'v');
    const isDuration = path.startsWith('spec.') && DURATION_FIELD.test(path) && !USER_DATA.test(path);
    const milliseconds = isDuration ? parseDuration(text) : undefined;
    return milliseconds === undefined || milliseconds % SECOND ? text : goDuration(milliseconds / SECOND);
  });
}
