import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * Writes a stand-in for `ceph`, with one OSD on each of these hosts, and gives its path. It reads `healthy`, `degraded`
 * or `down` from `ceph.state`, and adds each flag that is set or unset to `ceph.log`. It can spare one OSD at a time.
 */
export function writeFakeCeph(folder: string, hosts: string[]): string {
  const nodes = hosts.flatMap((name, id) => [
    { id: -2 - id, name, type: 'host', children: [id] },
    { id, name: `osd.${id}`, type: 'osd' },
  ]);
  const statusWith = (other: string) => {
    const states = [
      { state_name: 'active+clean', count: 24 },
      { state_name: other, count: 8 },
    ];
    return JSON.stringify({ pgmap: { num_pgs: 32, pgs_by_state: states } });
  };
  const script = `#!/bin/sh
cd "$(dirname "$0")"
case "$(cat ceph.state) $*" in
  down*) echo 'error connecting to the cluster' >&2; exit 1 ;;
  *' osd tree --format json') echo '${JSON.stringify({ nodes })}' ;;
  *' osd dump --format json')
    jq -Rn 'reduce (inputs / " ") as [$verb, $flag, $host] ({}; .[$host] = [select($verb == "set-group") | $flag])
      | {crush_node_flags: .}' ceph.log ;;
  'healthy osd ok-to-stop '[0-9]) ;;
  *' osd '*'set-group noout '*) shift; echo "$*" >> ceph.log ;;
  'healthy status --format json') echo '${statusWith('active+clean+scrubbing')}' ;;
  'degraded status --format json') echo '${statusWith('active+undersized+degraded')}' ;;
  *) exit 16 ;;
esac
`;
  writeFileSync(join(folder, 'ceph'), script, { mode: 0o755 });
  writeFileSync(join(folder, 'ceph.state'), 'healthy');
  writeFileSync(join(folder, 'ceph.log'), '');
  return join(folder, 'ceph');
}
