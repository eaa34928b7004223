/** A container image reference, `[repository/]name[:tag][@digest]`, as written: no registry is implied. */
export interface Image {
  /** Everything before the last path segment, such as `registry.k8s.io/cluster-api`. */
  repository?: string;
  name: string;
  tag?: string;
  digest?: string;
}

const MAX_LENGTH = 600;
const PARTS = /^(?:(?<repository>[^@]+)\/)?(?<name>[^/:@]+)(?::(?<tag>[^/:@]+))?(?:@(?<digest>[^@]+))?$/;
const HOST = /^(?:[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::\d{1,5})?$/i;
const SEGMENT = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[a-z][a-z0-9]*(?:[-_+.][a-z][a-z0-9]*)*:[0-9a-f]{32,}$/i;

function isRepository(repository: string): boolean {
  return repository
    .split('/')
    .every((segment, index) => SEGMENT.test(segment) || (index === 0 && HOST.test(segment)));
}

/** Returns undefined if a container runtime would refuse the reference. */
export function parseImage(text: string): Image | undefined {
  const parts = text.length <= MAX_LENGTH ? PARTS.exec(text)?.groups : undefined;
  const { repository, name = '', tag, digest } = parts ?? {};
  const isValid =
    SEGMENT.test(name) &&
    (repository === undefined || isRepository(repository)) &&
    (tag === undefined || TAG.test(tag)) &&
    (digest === undefined || DIGEST.test(digest));
  return isValid ? { repository, name, tag, digest } : undefined;
}

export function formatImage({ repository, name, tag, digest }: Image): string {
  return `${repository ? `${repository}/` : ''}${name}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}
