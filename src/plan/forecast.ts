import * as z from 'zod';

/** Times are minutes of work from the start of apply, with the gaps between windows left out. */
export const forecastSchema = z.object({
  minutes: z.number(),
  windows: z.number(),
  timeline: z.array(z.object({ step: z.string(), start: z.number(), end: z.number() })),
  /** The step ids that decide the duration, in order. */
  criticalPath: z.array(z.string()),
  /** What would shorten it, best first. */
  advice: z.array(z.object({ message: z.string(), savesMinutes: z.number() })),
  /** By selector: the spares that the plan cannot do without, and those that it has, added hosts included. */
  pools: z.array(z.object({ selector: z.string(), needed: z.number(), spares: z.array(z.string()) })),
});

export type Forecast = z.infer<typeof forecastSchema>;
