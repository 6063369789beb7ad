import type { Taint } from "./messages.ts";

export type Doubt = "unknown" | "incomplete" | "ambiguous";

/** The reasons not to take a subject's labels as the whole truth. */
export function doubts(taint: Taint): Doubt[] {
  const found: Doubt[] = [];
  if (!taint.known) found.push("unknown");
  else if (taint.incomplete) found.push("incomplete");
  if (taint.ambiguous) found.push("ambiguous");
  return found;
}

/** How a subject is drawn. This is the one place that may call a subject clean. */
export function standing(taint: Taint): "unknown" | "labelled" | "doubtful" | "clean" {
  if (!taint.known) return "unknown";
  if (taint.labels.length > 0) return "labelled";
  return doubts(taint).length > 0 ? "doubtful" : "clean";
}
