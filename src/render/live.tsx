import { Box, render, Static, Text } from 'ink';
import type { ApplyEvent } from '../applier/events.js';
import { SECOND } from '../support/duration.js';
import { eventLine } from './events.js';
import { panelLines } from './live/panel.js';
import { Progress } from './live/progress.js';
import { paletteOf } from './terminal.js';
import type { PlanData } from './view/view.js';

interface LiveView {
  onEvent(event: ApplyEvent): void;
  /** Takes the panel away and leaves the lines above it. */
  close(): Promise<void>;
}

/** What stays on the screen. The rest is only true for a while, and belongs to the panel. */
const KEPT: ApplyEvent['type'][] = ['run-started', 'step-done', 'notice'];

const FRAME_MILLISECONDS = 100;

/** ink clears the whole terminal, scrollback included, once a frame is as tall as the screen. */
const SPARE_ROWS = 2;

function Frame({ kept, panel }: { kept: string[]; panel: string[] }) {
  return (
    <>
      <Static items={kept}>{(line, index) => <Text key={index}>{line}</Text>}</Static>
      <Box flexDirection="column">
        {panel.map((line, row) => (
          <Text key={row} wrap="truncate-end">
            {line || ' '}
          </Text>
        ))}
      </Box>
    </>
  );
}

/** Draws a run as it goes. It reads no input, so Ctrl-C still reaches the process as a signal. */
export function showLive(
  plan: PlanData,
  { stream, color }: { stream: NodeJS.WriteStream; color: boolean },
): LiveView {
  const progress = new Progress(plan);
  const ink = paletteOf(color);
  const kept: string[] = [];
  const app = render(null, { stdout: stream, exitOnCtrlC: false, patchConsole: false });
  let drawnAt = 0;

  const draw = () => {
    const screen = { ink, columns: stream.columns || 80, rows: (stream.rows || 24) - SPARE_ROWS };
    const panel = panelLines(plan, progress, progress.simulated ? progress.now : Date.now(), screen);
    app.rerender(<Frame kept={[...kept]} panel={panel} />);
    drawnAt = Date.now();
  };
  let ticker: NodeJS.Timeout | undefined;

  return {
    onEvent(event) {
      progress.take(event);
      const line = KEPT.includes(event.type) ? eventLine(event, plan, { color }) : undefined;
      if (line !== undefined) kept.push(line);
      ticker ??= setInterval(draw, SECOND / 2).unref();
      // A rehearsal keeps the event loop too busy for a timer to be relied on.
      if (Date.now() - drawnAt >= FRAME_MILLISECONDS) draw();
    },
    async close() {
      clearInterval(ticker);
      const exited = app.waitUntilExit();
      app.rerender(<Frame kept={[...kept]} panel={[]} />);
      app.unmount();
      await exited;
    },
  };
}
