import assert from "node:assert/strict";
import { test } from "node:test";
import { fold, isFold, mostArrows, type Box } from "../src/lineage/fold.ts";
import { joinWalks, type Side, type Walk } from "../src/lineage/graph.ts";
import { boxSize, neighbour, place } from "../src/lineage/layout.ts";
import { groupStanding } from "../src/lineage/traits.ts";
import type { LineageEdge } from "../src/messages.ts";

/** Returns a seeded source of whole numbers below a bound. */
function random(seed: number): (below: number) => number {
  return (below) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * below);
  };
}

const subject = (n: number) => ({ messageId: String(n), taskId: "", artifactId: "" });

/** Walks from subject 0 as GetLineage does: breadth first, with each node and edge once. */
function walk(edges: LineageEdge[], side: Side): Walk {
  const [near, far] = side === "sources" ? (["child", "parent"] as const) : (["parent", "child"] as const);
  const node = (n: number, depth: number) => ({
    subject: subject(n),
    depth,
    known: n % 97 !== 96,
    labels: [],
    incomplete: n % 89 === 88,
    ambiguous: n % 83 === 82,
  });
  const result: Walk = { nodes: [node(0, 0)], edges: [], cut: false, more: false };
  const seen = new Set(["0"]);
  for (const from of result.nodes) {
    for (const edge of edges.filter((candidate) => candidate[near].messageId === from.subject.messageId)) {
      const id = edge[far].messageId;
      result.edges.push(edge);
      if (!seen.has(id)) result.nodes.push(node(Number(id), from.depth + 1));
      seen.add(id);
    }
  }
  return result;
}

test("a picture of any graph is small, connected and leaves out no subject", () => {
  for (let seed = 1; seed <= 60; seed++) {
    const next = random(seed * 7919);
    const size = 1 + next(seed % 2 ? 25 : 400);
    const edges = Array.from({ length: next(size * 4) }, (_, position) => ({
      parent: subject(next(size)),
      child: subject(next(size)),
      position: String(position),
      agent: "a",
      dropped: next(20) === 0 ? ["pii"] : [],
      declassified: next(20) === 0 ? ["secret"] : [],
    }));
    const graph = joinWalks({ sources: walk(edges, "sources"), impact: walk(edges, "impact") });
    const picture = fold(graph);
    const why = `seed ${seed}`;

    const held = picture.boxes.flatMap((box) => (isFold(box) ? box.members : [box]));
    assert.equal(held.length, graph.vertices.length, why);
    assert.equal(new Set(held).size, held.length, why);
    assert.ok(picture.boxes.length <= mostArrows && picture.arrows.length <= mostArrows, why);

    const reached = new Set<Box>([picture.root]);
    for (const box of reached) {
      for (const { from, to } of picture.arrows) if (from === box || to === box) reached.add(from).add(to);
    }
    assert.equal(reached.size, picture.boxes.length, why);

    for (const { members } of picture.boxes.filter(isFold)) {
      const clean = members.every(({ known, incomplete, ambiguous }) => known && !incomplete && !ambiguous);
      assert.equal(groupStanding(members) === "clean", clean, why);
    }

    const { boxes, arrows } = place(picture);
    for (const { path } of arrows) assert.match(path, /^M[\d\s.,eLQ-]+$/, why);
    const byKeys = new Set(boxes.filter(({ box }) => box === picture.root));
    for (const at of byKeys) {
      for (const key of ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"])
        byKeys.add(neighbour(boxes, at, key) ?? at);
      const overlapping = boxes.filter(
        ({ x, y }) => Math.abs(x - at.x) < boxSize.width && Math.abs(y - at.y) < boxSize.height,
      );
      assert.deepEqual(overlapping, [at], why);
    }
    assert.equal(byKeys.size, boxes.length, why);
  }
});
