import { useMemo } from "preact/hooks";
import { count, plural, utc } from "../format.ts";
import type { LogRecord, Provenance } from "../messages.ts";
import { Facts } from "../ui/facts.tsx";
import { Paged } from "../ui/paged.tsx";

function envelopeFacts(record: LogRecord): [string, string][] {
  return [
    ["Caller", record.caller],
    ["Issuer", record.issuer],
    ["Purpose", record.purpose],
    ["Recipient", record.recipient],
    ["Recorded", `${utc(record.time)}, position ${record.position}`],
  ];
}

function refusalsInWords(refusals: LogRecord[]): string {
  const reasons = new Map<string, number>();
  for (const { reason } of refusals) reasons.set(reason, (reasons.get(reason) ?? 0) + 1);
  const list = [...reasons].map(([reason, n]) => (reasons.size > 1 ? `${reason} (${count(n)})` : reason));
  return `${plural(refusals.length, "refusal")} on record: ${list.join(", ")}`;
}

function headline({ records, known, nextPageToken }: Provenance): { tone: string; text: string; note?: string } {
  const has = (kind: string) => records.some((record) => record.kind === kind);
  if (has("authorized")) return { tone: "authorized", text: "Authorized" };
  if (nextPageToken)
    return { tone: "doubt", text: "Not read yet", note: "No authorization is among the records read so far." };
  if (has("refused")) return { tone: "refused", text: "Refused" };
  if (known)
    return { tone: "", text: "No envelope", note: "An agent recorded it, and no envelope was authorized for it." };
  return { tone: "doubt", text: "Unknown", note: "The ledger has no verdict on it." };
}

/** Whether an envelope was authorized for the subject, and whose it was. */
export function Verdict({ provenance }: { provenance: Provenance }) {
  const { records } = provenance;
  const authorized = useMemo(() => records.filter(({ kind }) => kind === "authorized"), [records]);
  const refused = records.filter(({ kind }) => kind === "refused");
  const envelopes = authorized.length > 0 ? authorized : refused.slice(-1);
  const { tone, text, note } = headline(provenance);
  const statement = records.find(({ kind }) => kind === "derived");
  return (
    <section class="card padded" aria-label="Verdict">
      <h2>Verdict</h2>
      <p class={`verdict ${tone}`}>
        {text}
        {authorized.length > 1 && ` for ${plural(authorized.length, "envelope")}`}
      </p>
      {note && <p class="muted">{note}</p>}
      {refused.length > 0 && <p class="refusals">{refusalsInWords(refused)}</p>}
      <Paged items={envelopes} size={3} name="envelopes">
        {(shown) => shown.map((record) => <Facts facts={envelopeFacts(record)} />)}
      </Paged>
      {envelopes.length === 0 && statement && (
        <Facts facts={[["Agent", statement.agent], ...envelopeFacts(statement)]} />
      )}
    </section>
  );
}
