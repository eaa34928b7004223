export interface Location {
  file: string;
  line?: number;
}

export type ErrorCode =
  | 'usage'
  | 'bad-input'
  | 'no-connection'
  | 'request-failed'
  | 'lock-held'
  | 'step-failed'
  | 'plan-blocked'
  | 'plan-altered'
  | 'plan-stale'
  | 'wrong-cluster';

/** A failure that the user can act on. Its message is printed, so it must hold no secret. */
export class RefitError extends Error {
  override readonly name: string = 'RefitError';
  readonly code: ErrorCode;
  readonly location?: Location;

  constructor(code: ErrorCode, message: string, options: { location?: Location; cause?: unknown } = {}) {
    super(options.location ? `${formatLocation(options.location)}: ${message}` : message, {
      cause: options.cause,
    });
    this.code = code;
    this.location = options.location;
  }
}

export function badInput(message: string, location?: Location): RefitError {
  return new RefitError('bad-input', message, { location });
}

export function formatLocation({ file, line }: Location): string {
  return line === undefined ? file : `${file}:${line}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
