import type { Taint } from "../messages.ts";
import { doubts, standing } from "../standing.ts";
import { spelledOut, Text } from "./text.tsx";

/** Labels have a shape and typeface of their own, so one named "no labels" cannot pass for our words. */
export function Labels({ labels, most = Infinity }: { labels: string[]; most?: number }) {
  return (
    <>
      {labels.slice(0, most).map((label) => (
        <span class="label" title={spelledOut(label)}>
          <Text>{label}</Text>
        </span>
      ))}
      {labels.length > most && (
        <span class="label rest" title={labels.slice(most).map(spelledOut).join(", ")}>
          +{labels.length - most}
        </span>
      )}
    </>
  );
}

/** A subject's effective labels. Doubts come first, so that a lack of room never hides them. */
export function TaintChips({ taint, most }: { taint: Taint; most?: number }) {
  return (
    <span class="chips">
      {doubts(taint).map((doubt) => (
        <span class="chip doubt">{doubt}</span>
      ))}
      <Labels labels={taint.labels} most={most} />
      {standing(taint) === "clean" && <span class="chip clean">no labels</span>}
    </span>
  );
}

/** What an edge or a record did to labels. */
export function Loss({ verb, labels, most }: { verb: "dropped" | "declassified"; labels: string[]; most?: number }) {
  if (labels.length === 0) return null;
  return (
    <span class={`chips loss ${verb}`}>
      <strong>{verb}</strong> <Labels labels={labels} most={most} />
    </span>
  );
}
