import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { DEFAULT_HELM_TIMEOUT, helmLifetime } from '../model/stack.js';
import { redactValues } from '../model/stack-values.js';
import type { Chart, ReleaseId } from '../plan/steps/stack.js';
import { REDACTED } from '../secrets/placeholders.js';
import { SECOND } from '../support/duration.js';
import { messageOf, RefitError } from '../support/errors.js';
import { textsOf } from '../support/fields.js';
import type { JsonObject } from '../support/json.js';
import { chartName, type Helm, type Installation, type RegistryLogin } from './helm.js';
import { type Invocation, runHelm } from './process.js';

interface HelmSettings {
  /** As in `KUBECONFIG`. Without it helm looks where kubectl does. */
  kubeconfig?: string;
  /** Context and server are passed explicitly, so that editing the kubeconfig mid-run cannot redirect helm. */
  context?: string;
  server?: string;
  /** The API server's host and port. refit reaches it without the environment's proxy, and so must helm. */
  directHost?: string;
  program?: string;
  /** Holds `<chart>-<version>.tgz`, as `helm pull` writes them. With it no registry is contacted. */
  chartDirectory?: string;
  /** For a mirror that needs authentication. Without it, helm uses the credentials from `helm registry login`. */
  registryLogin?: RegistryLogin;
  /** Milliseconds. */
  timeout?: number;
}

/**
 * Variables that helm does not inherit, because they could select another cluster, or store releases where refit
 * does not read them. See `pkg/cli/environment.go` in helm.
 */
const IGNORED_VARIABLES = /^HELM_(KUBE|NAMESPACE$|DRIVER|DEBUG$)/;

const chartYamlSchema = z.object({ version: z.string() });

/** Runs the helm program, version 3 or 4. */
export class HelmCommand implements Helm {
  readonly #settings: HelmSettings;
  readonly #archives = new Map<string, Buffer>();

  constructor(settings: HelmSettings) {
    this.#settings = settings;
  }

  render(installation: Installation): Promise<string> {
    return this.#withChart('render', ['template', '--is-upgrade', '--no-hooks'], installation);
  }

  async upgrade(installation: Installation, signal?: AbortSignal): Promise<void> {
    const version = await this.#run('tell its version', ['version', '--template={{.Version}}'], { signal });
    // Helm 4 would apply a new release server-side, and then refuse the fields of CRDs that it adopts.
    const method = version.startsWith('v3.') ? [] : ['--server-side=false'];
    const command = ['upgrade', '--install', '--reset-values', ...method, ...this.#clusterArgs()];
    await this.#withChart('install', command, installation, signal);
  }

  async uninstall(release: ReleaseId, signal?: AbortSignal): Promise<void> {
    const args = ['uninstall', ...this.#clusterArgs(), ...releaseArgs(release)];
    await this.#run(`uninstall ${release.name}`, args, { signal });
  }

  #clusterArgs(): string[] {
    const { context, timeout = DEFAULT_HELM_TIMEOUT } = this.#settings;
    const waiting = ['--wait', `--timeout=${Math.ceil(timeout / SECOND)}s`];
    return context === undefined ? waiting : [...waiting, `--kube-context=${context}`];
  }

  async #withChart(
    verb: string,
    command: string[],
    installation: Installation,
    signal?: AbortSignal,
  ): Promise<string> {
    const { release, chart, values, skipCrds } = installation;
    const key = `${chart.repository}:${chart.version}`;
    const archive = this.#archives.get(key) ?? (await this.#fetch(chart));
    this.#archives.set(key, archive);
    return inPrivateFolder(async (folder) => {
      const file = join(folder, 'chart.tgz');
      await writeFile(file, archive);
      const args = [
        ...command,
        '--values=-',
        ...(skipCrds ? ['--skip-crds'] : []),
        ...releaseArgs(release),
        file,
      ];
      const secrets = secretsIn(values);
      return this.#run(`${verb} ${release.name}`, args, { input: JSON.stringify(values), secrets, signal });
    });
  }

  #fetch(chart: Chart): Promise<Buffer> {
    const { chartDirectory } = this.#settings;
    return inPrivateFolder(async (folder) => {
      if (chartDirectory === undefined) await this.#pull(chart, folder);
      const file = join(chartDirectory ?? folder, `${chartName(chart)}-${chart.version}.tgz`);
      const archive = await readFile(file).catch((cause) => {
        const remedy = `helm pull ${chart.repository} --version ${chart.version}`;
        throw new RefitError('bad-input', `${messageOf(cause)}. This fetches the chart: ${remedy}`, {
          cause,
        });
      });
      const description = await this.#run(`read ${file}`, ['show', 'chart', '--', file]);
      const version = chartYamlSchema.safeParse(parse(description, { schema: 'failsafe' })).data?.version;
      if (version === chart.version) return archive;
      const message = `The chart is version ${version}, where the plan needs ${chart.version}.`;
      throw new RefitError('bad-input', message, { location: { file } });
    });
  }

  async #pull({ repository, version, mirror }: Chart, folder: string): Promise<void> {
    const args = ['pull', `--version=${version}`, `--destination=${folder}`];
    const passFile = async (flag: string, content: string) => {
      await writeFile(join(folder, flag), content, { mode: 0o600 });
      args.push(`--${flag}=${join(folder, flag)}`);
    };
    const login = mirror?.authenticate ? this.#settings.registryLogin : undefined;
    if (login) {
      const auth = Buffer.from(`${login.username}:${login.password}`).toString('base64');
      const [, , host = ''] = repository.split('/');
      await passFile('registry-config', JSON.stringify({ auths: { [host]: { auth } } }));
    }
    if (mirror?.certificate) await passFile('ca-file', mirror.certificate);
    if (mirror?.insecure) args.push('--insecure-skip-tls-verify');
    const secrets = login && [login.password];
    await this.#run(`fetch ${repository}:${version}`, [...args, '--', repository], { secrets });
  }

  #run(
    purpose: string,
    args: string[],
    rest?: Pick<Invocation, 'input' | 'secrets' | 'signal'>,
  ): Promise<string> {
    const { program = 'helm', kubeconfig, server, directHost, timeout } = this.#settings;
    const inherited = Object.entries(process.env).filter(([name]) => !IGNORED_VARIABLES.test(name));
    const NO_PROXY = [process.env.NO_PROXY || process.env.no_proxy, directHost].filter(Boolean).join(',');
    const env = {
      ...Object.fromEntries(inherited),
      KUBECONFIG: kubeconfig,
      HELM_KUBEAPISERVER: server,
      NO_PROXY,
    };
    return runHelm(purpose, { program, args, env, lifetime: helmLifetime(timeout), ...rest });
  }
}

function releaseArgs({ namespace, name }: ReleaseId): string[] {
  return [`--namespace=${namespace}`, '--', name];
}

/** The substrings that redaction hides. Helm may quote a password without the rest of the value that holds it. */
function secretsIn(values: JsonObject): string[] {
  const shown = textsOf(redactValues(values));
  return [...textsOf(values)].flatMap(([path, text]) => {
    const [before = '', ...after] = (shown.get(path) ?? REDACTED).split(REDACTED);
    return after.length === 0 ? [] : text.slice(before.length, text.length - (after.at(-1)?.length ?? 0));
  });
}

async function inPrivateFolder<Result>(work: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), 'refit-helm-'));
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
