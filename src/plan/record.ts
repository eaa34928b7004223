import * as z from 'zod';

const outcomeSchema = z.enum(['done', 'parked', 'halted', 'stale', 'interrupted', 'abandoned']);
export type Outcome = z.infer<typeof outcomeSchema>;

const hostTimesSchema = z.object({
  host: z.string(),
  startedAt: z.string(),
  finishedAt: z.string().optional(),
});
export type HostTimes = z.infer<typeof hostTimesSchema>;

/** The outcome of a plan, over all its runs. Times are ISO 8601. */
export const runRecordSchema = z.object({
  formatVersion: z.literal(1),
  digest: z.string(),
  /** True of a rehearsal. */
  simulated: z.boolean(),
  /** The short digest of the plan that took over one of its clusters before it had finished. */
  takenOverBy: z.string().optional(),
  /** One of its clusters was abandoned. Its runs do not say so if the journal was lost by then. */
  isAbandoned: z.boolean().optional(),
  runs: z.array(
    z.object({
      operator: z.string(),
      startedAt: z.string(),
      /** Absent while it runs, and after a crash. */
      endedAt: z.string().optional(),
      outcome: outcomeSchema.optional(),
      message: z.string().optional(),
      /** Why it halted or was refused, without the advice that follows in `message`. */
      cause: z.string().optional(),
    }),
  ),
  steps: z.array(
    z.object({
      id: z.string(),
      summary: z.string(),
      startedAt: z.string().optional(),
      finishedAt: z.string().optional(),
      /** Each host that was let go: when its brake was lifted, and when its Machine was gone. */
      hosts: z.array(hostTimesSchema),
      /** Each host that was claimed, and so wiped: when that was first seen, and when its Node was healthy. */
      wiped: z.array(hostTimesSchema),
    }),
  ),
});

export type RunRecord = z.infer<typeof runRecordSchema>;

/** How long one host took in a group, on an earlier run. A control plane has no `group`. */
export const measuredTimeSchema = z.object({
  namespace: z.string(),
  cluster: z.string(),
  group: z.string().optional(),
  minutes: z.number().positive(),
  /** How many hosts were timed. */
  hosts: z.number(),
});
export type MeasuredTime = z.infer<typeof measuredTimeSchema>;
