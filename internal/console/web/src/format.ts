// Numbers, times and names in words. Times are UTC, so that two auditors read the same thing.
import type { Subject } from "./messages.ts";

const grouped = new Intl.NumberFormat("en");

export function count(n: number | bigint | string): string {
  return grouped.format(BigInt(n));
}

export function plural(n: number | bigint | string, noun: string): string {
  return `${count(n)} ${noun}${BigInt(n) === 1n ? "" : "s"}`;
}

/** Shortens a time from the API, which is always in UTC, to the second. */
export function utc(time: string): string {
  return time.slice(0, 19).replace("T", " ");
}

export function gibibytes(bytes: string): string {
  return `${(Number(bytes) / 2 ** 30).toFixed(1)} GiB`;
}

/** Turns a duration from the API, such as "-0.0042s", into whole milliseconds with their sign. */
export function offset(duration: string): string {
  const ms = Math.round(parseFloat(duration) * 1000);
  return `${ms > 0 ? "+" : ""}${count(ms)} ms`;
}

export function kindOf(subject: Subject): "message" | "task" | "artifact" {
  if (subject.messageId) return "message";
  return subject.artifactId ? "artifact" : "task";
}

/** The subject's own id. An artifact's is unique only within its task. */
export function idOf(subject: Subject): string {
  return subject.messageId || subject.artifactId || subject.taskId;
}
