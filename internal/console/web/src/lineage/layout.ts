// Gives a picture coordinates, with sources above and impact below.
import { Graph, layout, type EdgeLabel, type GraphLabel, type NodeLabel, type Point } from "@dagrejs/dagre";
import type { Arrow, Box, Picture } from "./fold.ts";

/** Sizes in CSS pixels. A mark is one line of an arrow's caption. */
export const boxSize = { width: 256, height: 58 };
export const markSize = { width: 220, height: 24 };

export interface PlacedBox extends Point {
  box: Box;
}

export interface PlacedArrow extends Point {
  arrow: Arrow;
  path: string;
}

/** Coordinates are those of centres: of a box, or of an arrow's caption. */
export interface Layout {
  width: number;
  height: number;
  /** In reading order. */
  boxes: PlacedBox[];
  arrows: PlacedArrow[];
}

/** An SVG path from the first point to the last that rounds the corners between. It ends straight, to aim the head. */
function curve(points: Point[]): string {
  return points
    .map(({ x, y }, i) => {
      const next = points[i + 1];
      if (i === 0 || !next) return `${i === 0 ? "M" : "L"}${x},${y}`;
      return `Q${x},${y} ${(x + next.x) / 2},${(y + next.y) / 2}`;
    })
    .join("");
}

export function place(picture: Picture): Layout {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({ rankdir: "TB", nodesep: 20, edgesep: 16, ranksep: 40, marginx: 20, marginy: 20 });
  // dagre keeps nodes in plain objects, so it gets numbers for names, and never an id like "__proto__".
  const name = (box: Box) => String(picture.boxes.indexOf(box));
  for (const box of picture.boxes) graph.setNode(name(box), { ...boxSize });
  for (const { from, to, dropped, declassified } of picture.arrows) {
    const marks = Math.sign(dropped.length) + Math.sign(declassified.length);
    const caption = { width: markSize.width, height: marks * markSize.height, labelpos: "c" } as const;
    graph.setEdge(name(from), name(to), marks > 0 ? caption : {});
  }
  layout(graph);

  const { width = 0, height = 0 } = graph.graph();
  const boxes = picture.boxes.map((box) => {
    const { x = 0, y = 0 } = graph.node(name(box));
    return { box, x, y };
  });
  const arrows = picture.arrows.map((arrow) => {
    const { x = 0, y = 0, points = [] } = graph.edge(name(arrow.from), name(arrow.to));
    return { arrow, x, y, path: curve(points) };
  });
  return { width, height, boxes: boxes.sort((a, b) => a.y - b.y || a.x - b.x), arrows };
}

const directions: Record<string, Point | undefined> = {
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
};

/** The box that an arrow key leads to: the next in this row, or the nearest in the next row. */
export function neighbour(boxes: PlacedBox[], from: PlacedBox, key: string): PlacedBox | undefined {
  const direction = directions[key];
  if (!direction) return undefined;
  const ahead = (to: Point) =>
    direction.y === 0 ? to.y === from.y && (to.x - from.x) * direction.x > 0 : (to.y - from.y) * direction.y > 0;
  const gap = (to: Point, axis: "x" | "y") => Math.abs(to[axis] - from[axis]);
  return boxes.filter(ahead).sort((a, b) => gap(a, "y") - gap(b, "y") || gap(a, "x") - gap(b, "x"))[0];
}
