import type { ComponentChildren } from "preact";
import { Text } from "./text.tsx";

export function Notice({ tone, children }: { tone: "bad" | "doubt" | "note"; children: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "note"}>
      {children}
    </div>
  );
}

/** Says what failed and why, if there is an error. */
export function Failure({ what, error, retry }: { what: string; error?: string; retry?: () => void }) {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <strong>{what}:</strong> <Text>{error}</Text> {retry && <button onClick={retry}>Try again</button>}
    </Notice>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <p class="empty" role="status">
      Reading {what}…
    </p>
  );
}
