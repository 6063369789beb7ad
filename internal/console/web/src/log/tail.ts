// The newest records that match, from an API that reads only forwards.
import { call, logSize } from "../api.ts";
import type { LogRecord } from "../messages.ts";
import { momentText, type Moment } from "../moment.ts";
import type { Filters } from "../route.ts";
import { sleep, type Task } from "../task.ts";

export interface Tail {
  /** Newest first, with no match missing between them. */
  records: LogRecord[];
  /** The positions below this one have not been shown. */
  from: bigint;
}

export const tailRecords = 100;
const searchCalls = 24;
const followPauseMs = 500;

function newest(records: LogRecord[], from: bigint): Tail {
  const oldest = records.length > tailRecords ? records[tailRecords - 1] : undefined;
  return { records: records.slice(0, tailRecords), from: oldest ? BigInt(oldest.position) : from };
}

/** Searches back from end, in ranges that widen while matches are rare and narrow when one overflows a page. */
async function readBack(query: object, end: bigint, signal: AbortSignal): Promise<Tail> {
  const records: LogRecord[] = [];
  let span = BigInt(tailRecords);
  for (let calls = 0; calls < searchCalls && end > 0n && records.length < tailRecords; calls++) {
    const from = end > span ? end - span : 0n;
    const range = { fromPosition: String(from), toPosition: String(end - 1n), pageSize: 1000 };
    const page = await call("LedgerService/ListRecords", { ...query, ...range }, { signal });
    if (page.nextPageToken) {
      span = (end - from) / 8n + 1n;
    } else {
      records.push(...page.records.toReversed());
      [end, span] = [from, span * 4n];
    }
  }
  return newest(records, end);
}

/** Reports the tail as of until or, if that is now, each time that the log grows. */
export function tailTask(filters: Filters, until: Moment): Task<Tail> {
  return async (signal, report) => {
    let end = await logSize(signal);
    if (until.position !== undefined && BigInt(until.position) < end) end = BigInt(until.position) + 1n;
    let tail = await readBack({ ...filters, toTime: until.time }, end, signal);
    report(tail);
    if (momentText(until)) return;

    for (let pageToken = ""; ;) {
      const request = { ...filters, fromPosition: String(end), follow: true, pageSize: tailRecords, pageToken };
      const page = await call("LedgerService/ListRecords", request, { signal });
      if (page.records.length < tailRecords) {
        tail = newest([...page.records.toReversed(), ...tail.records], tail.from);
        pageToken = page.nextPageToken;
      } else {
        // The log outruns the page, so skip to its end instead of falling ever further behind.
        [end, pageToken] = [BigInt(page.logSize), ""];
        tail = await readBack(filters, end, signal);
      }
      report(tail);
      await sleep(followPauseMs);
    }
  };
}
