// Reduces a graph of any size to a picture that can be read, and laid out at once. Each subject is
// either drawn or inside exactly one fold, and each fold says what it hides.
import { unite, type Graph, type Side, type Vertex } from "./graph.ts";

/** A side with no more subjects than this is drawn whole. */
const wholeSide = 24;
/** Of a larger side, the picture has this many near subjects, within these hops and this fan-out. */
const near = { subjects: 8, hops: 2, fanOut: 2 };
/** It also has this many subjects of each kind that an auditor looks for, however far away. */
const landmarksOfAKind = 2;
/** Layout time grows much faster than the number of arrows. */
export const mostArrows = 100;

/** The undrawn subjects whose shortest way to the root first meets the picture at one subject. */
export interface Fold {
  side: Side;
  members: Vertex[];
}

export type Box = Vertex | Fold;

export interface Arrow {
  from: Box;
  to: Box;
  dropped: string[];
  declassified: string[];
}

export interface Picture {
  root: Vertex;
  boxes: Box[];
  arrows: Arrow[];
  foldedSubjects: number;
  omittedArrows: number;
}

export function isFold(box: Box): box is Fold {
  return "members" in box;
}

function choose(graph: Graph, side: Side): Vertex[] {
  const all = graph.vertices.filter((vertex) => vertex.side === side);
  if (all.length <= wholeSide) return all;

  const fanOut = new Map<Vertex | undefined, number>([[graph.root, 0]]);
  const chosen: Vertex[] = [];
  for (const vertex of all) {
    if (chosen.length === near.subjects || vertex.depth > near.hops) break;
    const siblings = fanOut.get(vertex.via);
    if (siblings === undefined || siblings === near.fanOut) continue;
    fanOut.set(vertex.via, siblings + 1).set(vertex, 0);
    chosen.push(vertex);
  }

  const onSide = graph.links.filter(({ parent, child }) => (side === "sources" ? parent : child).side === side);
  const ends = (loss: "dropped" | "declassified") =>
    onSide
      .filter(({ edge }) => edge[loss].length > 0)
      .slice(0, landmarksOfAKind)
      .flatMap(({ parent, child }) => [parent, child]);
  const unknown = all.filter((vertex) => !vertex.known).slice(0, landmarksOfAKind);
  return [...chosen, ...ends("dropped"), ...ends("declassified"), ...unknown, ...all.slice(-1)];
}

export function fold(graph: Graph): Picture {
  const drawn = new Set([graph.root, ...choose(graph, "sources"), ...choose(graph, "impact")]);
  const boxOf = new Map<Vertex | undefined, Box>();
  const foldsAt = { sources: new Map<Box | undefined, Fold>(), impact: new Map<Box | undefined, Fold>() };
  for (const vertex of graph.vertices) {
    const { side } = vertex;
    if (!side || drawn.has(vertex)) {
      boxOf.set(vertex, vertex);
      continue;
    }
    const nearer = boxOf.get(vertex.via);
    const into =
      nearer && isFold(nearer) && nearer.side === side ? nearer : (foldsAt[side].get(nearer) ?? { side, members: [] });
    foldsAt[side].set(nearer, into);
    into.members.push(vertex);
    boxOf.set(vertex, into);
  }

  const boxes = [...new Set(boxOf.values())];
  const between = new Map(boxes.map((box) => [box, new Map<Box, Arrow>()]));
  // Arrows on the shortest ways hold the picture together, so they are the last to be left out.
  const spine = new Set<Arrow>();
  for (const { parent, child, edge } of graph.links) {
    const [from = parent, to = child] = [boxOf.get(parent), boxOf.get(child)];
    if (from === to && isFold(from)) continue;
    const arrow = between.get(from)?.get(to) ?? { from, to, dropped: [], declassified: [] };
    between.get(from)?.set(to, arrow);
    arrow.dropped = unite(arrow.dropped, edge.dropped);
    arrow.declassified = unite(arrow.declassified, edge.declassified);
    if (parent.via === child || child.via === parent) spine.add(arrow);
  }
  const weight = (arrow: Arrow) => (spine.has(arrow) ? 2 : Math.sign(arrow.dropped.length + arrow.declassified.length));
  const arrows = [...between.values()].flatMap((out) => [...out.values()]).sort((a, b) => weight(b) - weight(a));
  return {
    root: graph.root,
    boxes,
    arrows: arrows.slice(0, mostArrows),
    foldedSubjects: graph.vertices.length - drawn.size,
    omittedArrows: Math.max(0, arrows.length - mostArrows),
  };
}
