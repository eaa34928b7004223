import { Box, render, Static, Text } from 'ink';
import type { ApplyEvent } from '../applier/events.js';
import { SECOND } from '../support/duration.js';
import { eventLine } from './events.js';
import { panelLines } from './live/panel.js';
import { RunProgress } from './live/progress.js';
import { paletteOf } from './terminal.js';
import type { PlanData } from './view/view.js';

/** Shows the events of a run. */
export interface Watcher<Event = ApplyEvent> {
  onEvent(event: Event): void;
  /** Removes the panel, if there is one. Logged lines stay on the screen. */
  close(): Promise<void>;
}

/** These events are logged above the panel. The others only update the panel. */
const LOGGED_EVENTS: ApplyEvent['type'][] = ['run-started', 'step-done', 'notice'];

const FRAME_MILLISECONDS = 100;

/** ink clears the whole terminal, scrollback included, once a frame is as tall as the screen. */
const SPARE_ROWS = 2;

function Frame({ log, panel }: { log: string[]; panel: string[] }) {
  return (
    <>
      <Static items={log}>{(line, index) => <Text key={index}>{line}</Text>}</Static>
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

export function showLive(
  plan: PlanData,
  { stream, color }: { stream: NodeJS.WriteStream; color: boolean },
): Watcher {
  const progress = new RunProgress(plan);
  const colors = paletteOf(color);
  return showPanel(stream, {
    update(event) {
      progress.update(event);
      return LOGGED_EVENTS.includes(event.type) ? eventLine(event, plan, { color }) : undefined;
    },
    lines: (screen) =>
      panelLines(plan, progress, progress.simulated ? progress.now : Date.now(), { ...screen, colors }),
  });
}

interface Panel<Event> {
  /** Gives the line to log above the panel, if the event needs one. */
  update(event: Event): string | undefined;
  lines(screen: { columns: number; rows: number }): string[];
}

/** Draws a run as it goes. It reads no input, so Ctrl-C still reaches the process as a signal. */
export function showPanel<Event>(
  stream: NodeJS.WriteStream,
  { update, lines }: Panel<Event>,
): Watcher<Event> {
  const log: string[] = [];
  const app = render(null, { stdout: stream, exitOnCtrlC: false, patchConsole: false });
  let drawnAt = 0;

  const draw = () => {
    const panel = lines({ columns: stream.columns || 80, rows: (stream.rows || 24) - SPARE_ROWS });
    app.rerender(<Frame log={[...log]} panel={panel} />);
    drawnAt = Date.now();
  };
  let ticker: NodeJS.Timeout | undefined;

  return {
    onEvent(event) {
      const line = update(event);
      if (line !== undefined) log.push(line);
      ticker ??= setInterval(draw, SECOND / 2).unref();
      // Also draw here, because a rehearsal keeps the event loop too busy for the timer to fire.
      if (Date.now() - drawnAt >= FRAME_MILLISECONDS) draw();
    },
    async close() {
      clearInterval(ticker);
      const exited = app.waitUntilExit();
      app.rerender(<Frame log={[...log]} panel={[]} />);
      app.unmount();
      await exited;
    },
  };
}
