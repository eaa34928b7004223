export interface StackOptions {
  /** Where objects are saved before a step that could lose them. */
  backupDirectory?: string;
}
