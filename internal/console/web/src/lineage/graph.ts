// A subject's sources and impact, joined into one graph.
import type { LineageEdge, LineageNode, Subject } from "../messages.ts";

export type Side = "sources" | "impact";

/** All the pages of one GetLineage walk that were read. */
export interface Walk {
  nodes: LineageNode[];
  edges: LineageEdge[];
  /** The ledger stopped the walk at its own limit. */
  cut: boolean;
  /** There are pages that the console has not read. */
  more: boolean;
}

export interface Vertex extends LineageNode {
  /** Unset on the root. A subject on a cycle is on both sides, and counts as a source. */
  side?: Side;
  /** The next vertex on a shortest way to the root. It always comes earlier in Graph.vertices. */
  via?: Vertex;
  /** The labels that were dropped or declassified on the way into this subject. */
  dropped: string[];
  declassified: string[];
}

export interface Link {
  parent: Vertex;
  child: Vertex;
  edge: LineageEdge;
}

export interface Graph {
  root: Vertex;
  /** The root, then its sources, then its impact, each nearest first. */
  vertices: Vertex[];
  links: Link[];
}

function keyOf({ messageId, taskId, artifactId }: Subject): string {
  return JSON.stringify([messageId, taskId, artifactId]);
}

export function unite(some: string[], others: string[]): string[] {
  return others.length === 0 ? some : [...new Set([...some, ...others])];
}

export function joinWalks(walks: Record<Side, Walk>): Graph {
  const byKey = new Map<string, Vertex>();
  const find = (subject: Subject) => {
    const vertex = byKey.get(keyOf(subject));
    if (!vertex) throw new Error("the lineage has an edge without its subject");
    return vertex;
  };
  const links: Link[] = [];
  for (const side of ["sources", "impact"] as const) {
    for (const node of walks[side].nodes) {
      const key = keyOf(node.subject);
      if (!byKey.has(key))
        byKey.set(key, { ...node, side: node.depth > 0 ? side : undefined, dropped: [], declassified: [] });
    }
    // The walk is breadth first, so the first edge to reach a subject is on a shortest way to it.
    for (const edge of walks[side].edges) {
      const [parent, child] = [find(edge.parent), find(edge.child)];
      const [near, far] = side === "sources" ? [child, parent] : [parent, child];
      if (far.side) far.via ??= near;
      child.dropped = unite(child.dropped, edge.dropped);
      child.declassified = unite(child.declassified, edge.declassified);
      links.push({ parent, child, edge });
    }
  }
  const vertices = [...byKey.values()];
  const [root] = vertices;
  if (!root) throw new Error("the lineage lacks the subject that was asked about");
  return { root, vertices, links };
}
