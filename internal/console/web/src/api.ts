// The only module that touches the network. Its paths are relative, so the token stays on this origin.
import type { LineagePage, Provenance, RecordPage, Status } from "./messages.ts";
import { signOut, token } from "./session.ts";

interface Answers {
  "LedgerService/GetProvenance": Provenance;
  "LedgerService/GetLineage": LineagePage;
  "LedgerService/ListRecords": RecordPage;
  "LedgerService/GetCheckpoint": { size: string };
  "LedgerService/GetBundle": { bundle: string };
  "AdminService/GetStatus": Status;
}

/** Longer than the server holds a following ListRecords open. */
const timeoutMs = 60_000;

/** Calls the API. An error's message is fit to show. If the session's token is refused, the session ends. */
export async function call<Method extends keyof Answers>(
  method: Method,
  request: object,
  { signal, secret = token() ?? "" }: { signal?: AbortSignal; secret?: string } = {},
): Promise<Answers[Method]> {
  const refuse = (why: string) => {
    if (secret === token()) signOut(why);
    return new Error(why);
  };
  if (!/^[ -~]+$/.test(secret)) throw refuse("a token has only printable ASCII characters; copy it again");

  const response = await fetch(`./ledger.v1.${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${secret}` },
    body: JSON.stringify(request),
    mode: "same-origin",
    redirect: "error",
    signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), ...(signal ? [signal] : [])]),
  }).catch((cause: unknown) => {
    throw new Error("this node does not answer", { cause });
  });
  if (response.ok) return (await response.json()) as Answers[Method];

  // A proxy's error page is not JSON.
  const body = (await response.json().catch(() => ({}))) as { message?: string };
  const why = body.message ?? `the answer was HTTP ${response.status}`;
  throw response.status === 401 ? refuse(why) : new Error(why);
}

/** The number of records in the log now. */
export async function logSize(signal: AbortSignal): Promise<bigint> {
  return BigInt((await call("LedgerService/GetCheckpoint", {}, { signal })).size);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
