import { basename } from 'node:path';
import { inGeneration } from '../api/conversion.js';
import type { ClusterApiVersion } from '../api/versions.js';
import { objectName } from '../kube/objects.js';
import { SOURCE_APIS } from '../managers/registry.js';
import type { Desired, Document, HostRow } from '../model/desired.js';
import { WRITTEN_GROUPS } from '../model/upstreams.js';
import { blanked, type HiddenTexts, REDACTED } from '../secrets/placeholders.js';
import { documentSource, hostSource, redact, type SecretSource } from '../secrets/redact.js';
import { badInput, formatLocation } from '../support/errors.js';
import { textsOf } from '../support/fields.js';
import { sameJson } from '../support/json.js';
import { refuseDamagedObjects } from './damage.js';
import { objectsIn } from './documents.js';
import { type InputFile, readFiles } from './files.js';
import { type CsvHost, readHardware } from './hardware-csv.js';
import { isKustomization } from './kustomize.js';
import { expand, type Variables } from './variables.js';
import { Vault } from './vault.js';
import { type ParsedDocument, parseDocuments, type Source, sourceOf } from './yaml.js';

export interface Inputs {
  desired: Desired;
  secrets: SecretSource;
  /** The files that were read. Given to `readInputs`, they yield the same secrets again. */
  sources: string[];
}

export interface InputOptions {
  /** For Cluster API files. `false` takes them as they are written, as for the output of `clusterctl generate`. */
  variables?: Variables | false;
  /** To keep the hidden text with that of other files. */
  vault?: HiddenTexts;
}

/** The API groups whose objects refit writes. */
const OF_CLUSTERS = new RegExp(String.raw`^\W*apiVersion\W+[\w.]*(${WRITTEN_GROUPS})/`, 'm');

export async function readInputs(
  paths: readonly string[],
  options: InputOptions & { hardwareCsv?: string } = {},
): Promise<Inputs> {
  return inputsFrom(await readFiles(paths, options), options);
}

export function inputsFrom(
  all: readonly InputFile[],
  { variables = {}, vault = new Vault() }: InputOptions = {},
): Inputs {
  const ours = all
    .map((file) => ({ ...file, text: file.text.replace(/^\ufeff+/, '') }))
    .filter((file) => !isForAnotherProgram(file));
  const files = ours.filter(({ isUnlisted }) => !isUnlisted);
  for (const { file, text } of files) refuseCiphertext(sourceOf(text, file));
  const sheets = files.filter(isSheet);
  const hosts = readHardware(sheets);
  const parsed = files.filter((file) => !isSheet(file)).flatMap((file) => documentsOf(file, variables));
  const documents = bySource(SOURCE_APIS.reduce((all, api) => api.prepare(all), parsed.flatMap(objectsIn)));
  return {
    desired: {
      documents: [...documents.values()].map((document) => ({
        ...document,
        object: redact(document.object, vault),
      })),
      hosts: sheets.length > 0 ? hosts.map((host) => withCredentials(host, vault)) : undefined,
      repeatedKeys: parsed.flatMap(({ repeatedKey }) => repeatedKey ?? []),
      unlisted: ours
        .filter(({ isUnlisted, text }) => isUnlisted && OF_CLUSTERS.test(text))
        .map(({ file }) => file),
      vault,
    },
    secrets: secretsOf(documents, hosts),
    sources: files.map(({ file, path = file }) => path),
  };
}

/** The start of a value that SOPS has encrypted, as written or after kustomize's secretGenerator has encoded it. */
const CIPHERTEXT = /\bENC\[\w+,|\bRU5DW0FFUzI1Nl9HQ00/;

/** Ciphertext would be written to the cluster as it is, and replace a working password. */
function refuseCiphertext({ text, locate }: Source): void {
  const found = CIPHERTEXT.exec(text);
  if (!found) return;
  const message =
    'this is SOPS ciphertext (ENC[...]), which refit does not decrypt. Give it the decrypted file, as in: sops -d FILE | refit plan -f -';
  throw badInput(message, locate(found.index));
}

const base64 = (text: string) => Buffer.from(text).toString('base64');

function withCredentials({ row, credentials }: CsvHost, vault: HiddenTexts): HostRow {
  if (!credentials) return row;
  const hide = (text: string) => (text === '' ? undefined : vault.hide(base64(text)));
  return {
    ...row,
    credentials: { username: hide(credentials.username), password: hide(credentials.password) },
  };
}

function isSheet({ file, text, isHardware }: InputFile): boolean {
  if (isHardware || /\.[ct]sv$/i.test(file)) return true;
  return !/\.(ya?ml|json)$/i.test(file) && /hostname/i.test(text) && !text.includes('apiVersion');
}

export function isSavedByRefit(text: string): boolean {
  return /^\s*\{/.test(text) && /"formatVersion"\s*:/.test(text);
}

/** Skips only files that cannot be a mistyped input, so that a broken cluster file is never ignored. */
export function isForAnotherProgram(input: InputFile): boolean {
  const { file, text, isFound } = input;
  if (!isFound) return false;
  if (isSheet(input)) return !/hostname|ip.address|\bENC\[/i.test(text);
  return (
    /^(Chart|metadata)\.ya?ml$/.test(basename(file)) ||
    isSavedByRefit(text) ||
    /^current-context:/m.test(text) ||
    !/^kind\s*:|\bapiVersion["']?\s*:/im.test(text)
  );
}

/** EKS Anywhere has no variables, and what `kubectl get` prints has had them filled in already. */
export function takesVariables({ text, path = '' }: InputFile): boolean {
  return (
    /apiVersion["']?:\s*["']?[\w.]*cluster\.x-k8s\.io\//.test(text) &&
    !/apiVersion["']?:\s*["']?anywhere\.eks\.amazonaws\.com\/|\bresourceVersion["']?:/.test(text) &&
    (!isKustomization(path) || text.split(/^---$/m).some(isTemplated))
  );
}

/** A kustomize build joins many files. A script in an add-on's ConfigMap must not make them all a template. */
function isTemplated(document: string): boolean {
  return document.includes('${') && (OF_CLUSTERS.test(document) || /^kind: Secret$/m.test(document));
}

function documentsOf(input: InputFile, variables: Variables | false): ParsedDocument[] {
  const { file, text } = input;
  if (isSavedByRefit(text)) {
    const message = 'this is a saved plan or snapshot, not a spec file. A snapshot goes after --current.';
    throw badInput(message, { file });
  }
  const source = sourceOf(text, file);
  const expanded = variables && takesVariables(input) ? expand(source, variables) : source;
  if (expanded !== source) refuseCiphertext(expanded);
  const documents = parseDocuments(expanded);
  if (!input.isCurrent) documents.forEach(refuseDamagedObjects);
  return documents;
}

/** Identical copies of an object are allowed, since clusters often repeat a shared config. */
function bySource(documents: Document[]): Map<string, Document> {
  const found = new Map<string, Document>();
  for (const document of documents) {
    const first = found.get(documentSource(document.object));
    if (!first) found.set(documentSource(document.object), document);
    else if (!sameJson(first.object, document.object)) {
      const message = `${objectName(first.object)} is also defined, differently, at ${formatLocation(first.locate())}. Keep one.`;
      throw badInput(message, document.locate());
    }
  }
  return found;
}

/** A value copied from a plan or a snapshot must never be written over the real one. */
function isCopied(text = ''): boolean {
  return blanked(text) === REDACTED || blanked(text).includes(`://${REDACTED}@`);
}

function secretsOf(documents: Map<string, Document>, hosts: CsvHost[]): SecretSource {
  const credentials = new Map(hosts.map((host) => [hostSource(host.row.hostname), host.credentials]));
  return (source, path) => {
    const object = documents.get(source)?.object;
    if (object) {
      // The cluster may serve the other generation of Cluster API, where some fields have other paths.
      const textIn = (generation: ClusterApiVersion) => textsOf(inGeneration(object, generation)).get(path);
      const text = textIn('v1beta2') ?? textIn('v1beta1');
      return isCopied(text) ? undefined : text;
    }
    const login = credentials.get(source);
    const text = { 'data.username': login?.username, 'data.password': login?.password }[path];
    return text ? base64(text) : undefined;
  };
}
