// Reads all that a subject's page shows, from one prefix of the log.
import { call } from "../api.ts";
import { joinWalks, type Graph, type Side, type Walk } from "../lineage/graph.ts";
import type { Provenance, Subject } from "../messages.ts";
import type { Moment } from "../moment.ts";
import type { Task } from "../task.ts";

/** The pages of each answer that are read before the user must ask for more. */
export const firstPages = 5;

export interface Reading {
  /** Its pages joined. It still has a nextPageToken if some were left unread. */
  provenance: Provenance;
  /** Comes after the provenance. */
  lineage?: Pick<Walk, "cut" | "more"> & { graph: Graph };
}

async function readProvenance(question: object, pages: number, signal: AbortSignal): Promise<Provenance> {
  const ask = (pageToken: string) =>
    call("LedgerService/GetProvenance", { ...question, pageSize: 1000, pageToken }, { signal });
  const all = await ask("");
  for (let read = 1; read < pages && all.nextPageToken; read++) {
    const page = await ask(all.nextPageToken);
    all.records.push(...page.records);
    all.droppedLabels.push(...page.droppedLabels);
    all.nextPageToken = page.nextPageToken;
    if (page.incomplete) Object.assign(all, { incomplete: true, detail: page.detail });
  }
  return all;
}

async function readWalk(question: object, direction: Side, pages: number, signal: AbortSignal): Promise<Walk> {
  const walk: Walk = { nodes: [], edges: [], cut: false, more: true };
  for (let read = 0, pageToken = ""; read < pages && walk.more; read++) {
    const page = await call(
      "LedgerService/GetLineage",
      { ...question, direction, pageSize: 10_000, pageToken },
      { signal },
    );
    walk.nodes.push(...page.nodes);
    walk.edges.push(...page.edges);
    walk.cut ||= page.cut;
    pageToken = page.nextPageToken;
    walk.more = pageToken !== "";
  }
  return walk;
}

export function readingTask(subject: Subject, asOf: Moment, pages: number): Task<Reading> {
  return async (signal, report) => {
    const asked = { subject, asOfPosition: asOf.position, asOfTime: asOf.time };
    const provenance = await readProvenance(asked, pages, signal);
    report({ provenance });

    // The log may have grown since, and the graph must agree with the verdict beside it.
    const size = BigInt(provenance.logSize);
    const pinned = size > 0n ? { subject, asOfPosition: String(size - 1n) } : asked;
    const [sources, impact] = await Promise.all([
      readWalk(pinned, "sources", pages, signal),
      readWalk(pinned, "impact", pages, signal),
    ]);
    const graph = joinWalks({ sources, impact });
    report({ provenance, lineage: { graph, cut: sources.cut || impact.cut, more: sources.more || impact.more } });
  };
}
