// As much of Protocol Buffers as etcd's member API and Kubernetes' Go client need.

type Value = number | string | Buffer;

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

/** A message of these fields, each with its number. */
export function encode(...fields: [number, Value][]): Buffer {
  const parts = fields.flatMap(([number, value]) => {
    if (typeof value === 'number') return [Buffer.from([number * 8, ...varint(value)])];
    const bytes = Buffer.from(value);
    return [Buffer.from([number * 8 + 2, ...varint(bytes.length)]), bytes];
  });
  return Buffer.concat(parts);
}

/** Every value of one field of a message that holds only integers, texts and other messages. */
export function fieldOf(message: Buffer = Buffer.alloc(0), wanted: number): Value[] {
  const values: Value[] = [];
  let at = 0;
  const integer = (): number => {
    const byte = message[at++];
    return byte < 128 ? byte : byte - 128 + 128 * integer();
  };
  while (at < message.length) {
    const [tag, number] = [integer(), integer()];
    const hasLength = tag % 8 === 2;
    if (tag >> 3 === wanted) values.push(hasLength ? message.subarray(at, at + number) : number);
    if (hasLength) at += number;
  }
  return values;
}

/** The field numbers are those of `generated.proto` in `k8s.io/api` and `k8s.io/apimachinery`. */
export function decodeObject(body: Buffer) {
  const first = (message: Buffer, number: number) => fieldOf(message, number)[0] as Buffer;
  const text = (message: Buffer, number: number) => first(message, number)?.toString() || undefined;
  const map = (message: Buffer, number: number, encoding: BufferEncoding = 'utf8') =>
    Object.fromEntries(
      fieldOf(message, number).map((entry: Buffer) => [text(entry, 1), first(entry, 2).toString(encoding)]),
    );
  const envelope = body.subarray('k8s\0'.length);
  const [type, object] = [first(envelope, 1), first(envelope, 2)];
  const [kind, metadata] = [text(type, 2), first(object, 1)];
  return {
    apiVersion: text(type, 1),
    kind,
    metadata: {
      name: text(metadata, 1),
      namespace: text(metadata, 3),
      resourceVersion: text(metadata, 6),
      labels: map(metadata, 11),
      annotations: map(metadata, 12),
    },
    // Of other kinds that the controllers send whole, only the name matters.
    ...(kind === 'ConfigMap' && { data: map(object, 2) }),
    ...(kind === 'Secret' && { data: map(object, 2, 'base64') }),
  };
}
