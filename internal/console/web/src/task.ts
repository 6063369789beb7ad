// Work that a component starts, and that stops when the component moves on.
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "./api.ts";

export interface Progress<T> {
  value?: T;
  error?: string;
}

/** Reports values until it is done. It must be the same function from one render to the next. */
export type Task<T> = (signal: AbortSignal, report: (value: T) => void) => Promise<void>;

const retryMs = 2000;

/**
 * Runs a task and returns its latest value. A new task starts from nothing, so one question's answer
 * is never shown under another. With retry, a failed task starts again, and its last value stays
 * beside the error.
 */
export function useTask<T>(task: Task<T>, { retry = false, paused = false } = {}): Progress<T> {
  const [state, setState] = useState<Progress<T> & { task?: Task<T> }>({});
  useEffect(() => {
    if (paused) return;
    const controller = new AbortController();
    const { signal } = controller;
    const report = (value: T) => {
      if (!signal.aborted) setState({ task, value });
    };
    const run = () => {
      if (signal.aborted) return;
      task(signal, report).catch((error: unknown) => {
        if (signal.aborted) return;
        setState((last) => ({ task, value: last.task === task ? last.value : undefined, error: messageOf(error) }));
        if (retry) setTimeout(run, retryMs);
      });
    };
    run();
    return () => controller.abort();
  }, [task, retry, paused]);
  return state.task === task ? state : {};
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
