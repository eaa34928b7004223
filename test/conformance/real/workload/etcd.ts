import { createSecureServer, type Http2SecureServer } from 'node:http2';
import { buffer } from 'node:stream/consumers';
import type { Certificate } from '../managers.js';
import { encode, fieldOf } from './protobuf.js';

/** The calls that KubeadmControlPlane makes of etcd. The field numbers are those of etcd's `rpc.proto`. */
export class Etcd {
  /** Names by id. */
  readonly members = new Map<number, string>();
  /** Its handshake also shows the certificate that KubeadmControlPlane asks of an API server. */
  readonly server: Http2SecureServer;
  #lastId = 0;
  #leader = 1;

  constructor(certificate: Certificate) {
    this.server = createSecureServer(certificate).on('stream', async (stream, headers) => {
      stream.on('error', () => undefined);
      const request = await buffer(stream).catch(() => undefined);
      if (!request || stream.closed || stream.destroyed) return;
      const [id] = fieldOf(request.subarray(5), 1);
      const answer = encode(
        [1, encode([1, 1])],
        ...this.#answer(headers[':path'].split('/').at(-1), Number(id)),
      );
      const prefix = Buffer.alloc(5);
      prefix.writeUInt32BE(answer.length, 1);
      stream.respond({ 'content-type': 'application/grpc' }, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
      stream.end(Buffer.concat([prefix, answer]));
    });
  }

  join(name: string): void {
    this.members.set(++this.#lastId, name);
  }

  #answer(call: string, id: number): Parameters<typeof encode> {
    if (call === 'MemberRemove') this.members.delete(id);
    if (call === 'MoveLeader') this.#leader = id;
    if (!this.members.has(this.#leader)) [this.#leader] = this.members.keys();
    if (call === 'Status') return [[4, this.#leader]];
    if (call === 'MemberList') return [...this.members].map(([id, name]) => [2, encode([1, id], [2, name])]);
    return [];
  }
}
