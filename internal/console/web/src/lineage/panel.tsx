import "./lineage.css";
import { useMemo } from "preact/hooks";
import { count, plural } from "../format.ts";
import type { Moment } from "../moment.ts";
import { Notice } from "../ui/notice.tsx";
import { Drawing } from "./drawing.tsx";
import { fold, type Fold } from "./fold.ts";
import type { Graph } from "./graph.ts";

interface Props {
  graph: Graph;
  asOf: Moment;
  openFold: (fold: Fold) => void;
}

/** The drawing, with its key and a statement of what it leaves out. */
export function LineagePanel({ graph, asOf, openFold }: Props) {
  const picture = useMemo(() => fold(graph), [graph]);
  const { foldedSubjects, omittedArrows } = picture;
  const total = graph.vertices.length;
  const sources = graph.vertices.filter(({ side }) => side === "sources").length;
  return (
    <>
      <header>
        <h2>Lineage</h2>
        <span class="muted">
          ↑ {plural(sources, "source")} · ↓ {count(total - sources - 1)} affected
        </span>
      </header>
      {foldedSubjects + omittedArrows > 0 && (
        <Notice tone="note">
          Drawing {count(total - foldedSubjects)} of {plural(total, "subject")}
          {omittedArrows > 0 && `, without ${count(omittedArrows)} of the arrows`}.{" "}
          {foldedSubjects > 0 && "Open a fold to list what it holds. "}The list below has every subject.
        </Notice>
      )}
      <Drawing picture={picture} asOf={asOf} openFold={openFold} />
      <footer class="key">
        <span class="swatch labelled">labelled</span>
        <span class="swatch doubtful">incomplete or ambiguous</span>
        <span class="swatch unknown">unknown</span>
        <span class="line dropped">label dropped</span>
        <span class="line declassified">declassified</span>
        <span class="keys">
          <kbd>g</kbd> then arrow keys
        </span>
      </footer>
    </>
  );
}
