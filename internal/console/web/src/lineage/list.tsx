import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, plural } from "../format.ts";
import type { Moment } from "../moment.ts";
import { Loss, TaintChips } from "../ui/chips.tsx";
import { Paged } from "../ui/paged.tsx";
import { Table } from "../ui/table.tsx";
import { SubjectLink } from "../ui/text.tsx";
import type { Fold } from "./fold.ts";
import type { Vertex } from "./graph.ts";
import { tally, traits, type Trait } from "./traits.ts";

interface Props {
  vertices: Vertex[];
  /** Narrows the list to one fold's members. */
  fold?: Fold;
  closeFold: () => void;
  asOf: Moment;
}

function mentions({ subject, labels }: Vertex, needle: string): boolean {
  return [subject.messageId, subject.taskId, subject.artifactId, ...labels].some((text) =>
    text.toLowerCase().includes(needle),
  );
}

/** Every subject of the lineage, drawn or not. */
export function SubjectList({ vertices, fold, closeFold, asOf }: Props) {
  const [typed, setTyped] = useState("");
  const [trait, setTrait] = useState<Trait | "">("");
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (!fold) return;
    setTyped("");
    setTrait("");
    input.current?.focus({ preventScroll: true });
    input.current?.closest("section")?.scrollIntoView();
  }, [fold]);

  const scope = fold?.members ?? vertices;
  const counts = useMemo(() => tally(scope), [scope]);
  const matches = useMemo(() => {
    const needle = typed.trim().toLowerCase();
    return scope.filter((vertex) => (!trait || traits[trait](vertex)) && mentions(vertex, needle));
  }, [scope, typed, trait]);
  return (
    <section class="card">
      <header>
        <h2>
          {fold
            ? `${plural(scope.length, "subject")} in this fold`
            : `${plural(scope.length, "subject")} in this lineage`}
        </h2>
        <div class="actions">
          <input
            ref={input}
            type="search"
            aria-label="Filter by id or label"
            placeholder="Filter by id or label"
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
          <select
            aria-label="Show only"
            value={trait}
            onChange={(event) => setTrait(event.currentTarget.value as Trait | "")}
          >
            <option value="">all</option>
            {counts.map(([name, n]) => (
              <option value={name}>
                {name} ({count(n)})
              </option>
            ))}
          </select>
          {fold && <button onClick={closeFold}>Whole lineage</button>}
        </div>
      </header>
      {matches.length === 0 ? (
        <p class="empty">No subject matches.</p>
      ) : (
        <Paged items={matches} size={20} name="subjects">
          {(shown) => (
            <Table name="Subjects" columns={["Subject", "Place", "Effective labels", "On the way in"]}>
              {shown.map((vertex) => (
                <Row vertex={vertex} asOf={asOf} />
              ))}
            </Table>
          )}
        </Paged>
      )}
    </section>
  );
}

function Row({ vertex, asOf }: { vertex: Vertex; asOf: Moment }) {
  const { side, depth } = vertex;
  return (
    <tr>
      <td>
        <SubjectLink subject={vertex.subject} asOf={asOf} />
      </td>
      <td class="whole muted">
        {side ? `${side === "sources" ? "source" : "impact"}, ${plural(depth, "hop")}` : "this subject"}
      </td>
      <td>
        <TaintChips taint={vertex} most={4} />
      </td>
      <td>
        <Loss verb="dropped" labels={vertex.dropped} /> <Loss verb="declassified" labels={vertex.declassified} />
      </td>
    </tr>
  );
}
