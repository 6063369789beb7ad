import { standing } from "../standing.ts";
import type { Vertex } from "./graph.ts";

/** What an auditor looks for in a lineage. Folds count by these, and the list filters by them. */
export const traits = {
  dropped: (vertex: Vertex) => vertex.dropped.length > 0,
  unknown: (vertex: Vertex) => !vertex.known,
  labelled: (vertex: Vertex) => vertex.labels.length > 0,
  incomplete: (vertex: Vertex) => vertex.known && vertex.incomplete,
  ambiguous: (vertex: Vertex) => vertex.ambiguous,
  declassified: (vertex: Vertex) => vertex.declassified.length > 0,
};

export type Trait = keyof typeof traits;

/** How many of the subjects have each trait, leaving out the traits that none has. */
export function tally(vertices: Vertex[]): [Trait, number][] {
  return (Object.keys(traits) as Trait[])
    .map((trait): [Trait, number] => [trait, vertices.filter(traits[trait]).length])
    .filter(([, n]) => n > 0);
}

/** A group is drawn like the worst of its members. */
export function groupStanding(vertices: Vertex[]): ReturnType<typeof standing> {
  const found = new Set(vertices.map(standing));
  return (["labelled", "unknown", "doubtful"] as const).find((worst) => found.has(worst)) ?? "clean";
}
