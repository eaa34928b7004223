import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import type { Target } from './kubeconfig.js';

const credentialSchema = z.object({
  status: z
    .object({ token: z.string(), clientCertificateData: z.string(), clientKeyData: z.string() })
    .partial(),
});

/**
 * Runs the kubeconfig's credential plugin, if it has one. Its standard error is passed through as it comes, since a
 * login may show a URL and a code there. See `plugin/pkg/client/auth/exec/exec.go` in client-go.
 */
export async function runExecPlugin({ cluster, user: { exec } }: Target) {
  if (!exec) return undefined;
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? cluster : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  const child = spawn(exec.command, exec.args ?? [], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const [output, [code, signal]] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  if (code !== 0) throw new Error(`the exec plugin ended with ${signal ?? `exit code ${code}`}`);
  try {
    return credentialSchema.parse(JSON.parse(output)).status;
  } catch {
    // The parser's own error would quote the output, which may be a token.
    throw new Error('the exec plugin printed no credential');
  }
}
