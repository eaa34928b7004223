import type { KubeObject } from '../kube/objects.js';
import { parseDuration, SECOND } from '../support/duration.js';
import { mapTexts } from '../support/fields.js';
import { generationOf, goDuration, RAW_JSON, withoutMembers } from './conversion.js';

export const DURATION_FIELD = /(Timeout|\.timeout|\.timeoutForControlPlane|\.ttl|Period)$/;

const VERSION_FIELD = /^spec\.(template\.spec\.|topology\.)?version$/;
/** Under these, a field that is named like a duration is the user's own text. */
const USER_DATA = /\.(variables|patches)\b|xtraArgs/;

/** A file's object as the API server and Cluster API's webhooks would spell it. */
export function asStored(file: KubeObject): KubeObject {
  // The server takes null for unset. An empty `replicas:` stays for the planner to refuse, since it would mean 1.
  const object = withoutMembers(
    file,
    (member, path) => member === null && !RAW_JSON.test(path) && !path.endsWith('.replicas'),
  );
  if (!generationOf(object)) return object;
  return mapTexts(object, (text, path) => {
    if (VERSION_FIELD.test(path)) return text.replace(/^(?=\d)/, 'v');
    const isDuration = path.startsWith('spec.') && DURATION_FIELD.test(path) && !USER_DATA.test(path);
    const milliseconds = isDuration ? parseDuration(text) : undefined;
    return milliseconds === undefined || milliseconds % SECOND ? text : goDuration(milliseconds / SECOND);
  });
}
