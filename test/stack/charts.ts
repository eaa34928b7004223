import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { KEEP, stackCrds, versionIn } from './fixtures.js';

const SETTINGS = `
{{- if .Values.refuse }}{{ fail (print "will not have " .Values.refuse) }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  values: {{ toJson .Values | quote }}
`;

/** Writes a chart into the folder as `helm pull` would. It renders the objects, and its values as a ConfigMap. */
export function writeChart(
  folder: string,
  name: string,
  version: string,
  objects: (object | string)[] = [],
): string {
  const source = mkdtempSync(join(folder, 'source-'));
  const write = (path, text) => writeFileSync(join(source, name, path), text);
  mkdirSync(join(source, name, 'templates'), { recursive: true });
  write('Chart.yaml', JSON.stringify({ apiVersion: 'v2', name, version }));
  write('templates/settings.yaml', SETTINGS);
  for (const [index, object] of objects.entries())
    write(`templates/${index}.yaml`, typeof object === 'string' ? object : JSON.stringify(object, null, 1));
  const archive = join(folder, `${name}-${version}.tgz`);
  execFileSync('tar', ['-czf', archive, '-C', source, name]);
  rmSync(source, { recursive: true });
  return archive;
}

/** What each chart holds besides its settings. The legacy chart gained the keep policy after Bundles 50. */
export function crdsIn(name: string, version: string) {
  if (name === 'tinkerbell-chart' && version === versionIn(50)) return stackCrds();
  return ['tinkerbell-chart', 'tinkerbell-crds'].includes(name) ? stackCrds(KEEP) : [];
}
