import type { Provenance } from "../messages.ts";
import type { Moment } from "../moment.ts";
import { Labels, TaintChips } from "../ui/chips.tsx";
import { Paged } from "../ui/paged.tsx";
import { SubjectLink, Text } from "../ui/text.tsx";

/** A subject's effective labels, and the hops that failed to pass one on. */
export function LabelsCard({ provenance, asOf }: { provenance: Provenance; asOf: Moment }) {
  const { droppedLabels } = provenance;
  return (
    <>
      <section class="card padded" aria-label="Effective labels">
        <h2>Effective labels</h2>
        <TaintChips taint={provenance} />
      </section>
      {droppedLabels.length > 0 && (
        <section class="card padded" aria-label="Dropped labels">
          <h2>Dropped on the way here</h2>
          <Paged items={droppedLabels} size={3} name="dropped labels">
            {(shown) =>
              shown.map((drop) => (
                <p class="drop">
                  <Labels labels={[drop.label]} /> was dropped by{" "}
                  <strong>
                    <Text>{drop.agent}</Text>
                  </strong>{" "}
                  at position {drop.position}, between <SubjectLink subject={drop.parent} asOf={asOf} /> and{" "}
                  <SubjectLink subject={drop.subject} asOf={asOf} />.
                </p>
              ))
            }
          </Paged>
        </section>
      )}
    </>
  );
}
