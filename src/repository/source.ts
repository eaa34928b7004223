/** Where one provider's releases are kept. */
export interface Source {
  /** The components file that the provider's URL names. */
  componentsFile: string;
  /** Every tag or folder, whether or not it is a version. */
  tags(): Promise<string[]>;
  /** Returns undefined if the release has no such file. */
  read(version: string, file: string): Promise<Buffer | undefined>;
  /** The URL or the path of a file. */
  locate(version: string, file: string): string;
}
