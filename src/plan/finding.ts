import * as z from 'zod';

export const findingSchema = z.object({
  /** An `error` blocks the plan. */
  severity: z.enum(['error', 'warning', 'info']),
  code: z.string(),
  /** What is wrong and what would fix it. It never names a file: that is `location`, which the digest leaves out. */
  message: z.string(),
  cluster: z.string().optional(),
  /** Such as `Hardware/n7`. */
  object: z.string().optional(),
  location: z.object({ file: z.string(), line: z.number().optional() }).optional(),
});

export type Finding = z.infer<typeof findingSchema>;
export type FindingPlace = Pick<Finding, 'cluster' | 'object' | 'location'>;

const withSeverity =
  (severity: Finding['severity']) =>
  (code: string, message: string, place: FindingPlace = {}): Finding => ({
    severity,
    code,
    message,
    ...place,
  });

export const blocker = withSeverity('error');
export const warning = withSeverity('warning');
export const note = withSeverity('info');
