import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { constants, deflateRawSync } from 'node:zlib';

const [SYN_STREAM, SYN_REPLY, PING] = [1, 2, 6];
const CONTROL = 0x8003_0000;
/** The client opens a stream for errors, and then this one. */
const DATA_STREAM = 3;
const ZLIB_HEADER = Buffer.from([0x78, 0x01]);
const NO_HEADERS = deflateRawSync(Buffer.alloc(4), { finishFlush: constants.Z_SYNC_FLUSH });

function frame(head: number, ...parts: Buffer[]): Buffer {
  const bytes = Buffer.concat([Buffer.alloc(8), ...parts]);
  bytes.writeUInt32BE(head);
  bytes.writeUInt32BE(bytes.length - 8, 4);
  return bytes;
}

/** Accepts a pod's port-forward, which is SPDY/3.1, and gives the connection inside it. */
export function acceptPortForward(socket: Socket): Duplex {
  const upgrade = [
    'Connection: Upgrade',
    'Upgrade: SPDY/3.1',
    'X-Stream-Protocol-Version: portforward.k8s.io',
  ];
  socket.setNoDelay().write(['HTTP/1.1 101 Switching Protocols', ...upgrade, '', ''].join('\r\n'));
  const inner = new Duplex({
    read() {},
    write: (chunk, _encoding, done) => socket.write(frame(DATA_STREAM, chunk), () => done()),
  });

  let unread = Buffer.alloc(0);
  const frameLength = () => (unread.length < 8 ? Number.POSITIVE_INFINITY : 8 + unread.readUIntBE(5, 3));
  socket.on('data', (chunk) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= frameLength()) {
      const [head, body] = [unread.readUInt32BE(), unread.subarray(8, frameLength())];
      unread = unread.subarray(8 + body.length);
      if (head === DATA_STREAM && body.length > 0) inner.push(body);
      if (head === CONTROL + PING) socket.write(frame(head, body));
      if (head === CONTROL + SYN_STREAM) {
        // All header blocks of a connection form one zlib stream.
        const opening = body.readUInt32BE() === 1 ? [ZLIB_HEADER] : [];
        socket.write(frame(CONTROL + SYN_REPLY, body.subarray(0, 4), ...opening, NO_HEADERS));
      }
    }
  });
  socket.on('end', () => socket.destroy()).on('close', () => inner.destroy());
  return inner;
}
