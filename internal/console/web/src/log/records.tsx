import { useState } from "preact/hooks";
import { plural, utc } from "../format.ts";
import type { LogRecord } from "../messages.ts";
import type { Moment } from "../moment.ts";
import { subjectHref } from "../route.ts";
import { Labels, Loss } from "../ui/chips.tsx";
import { Facts } from "../ui/facts.tsx";
import { Table } from "../ui/table.tsx";
import { SubjectLink, Text } from "../ui/text.tsx";

const columns = ["Position", "Time", "Kind", "Subject", "What happened", "Declared labels"];
const parentsInSummary = 2;

/** A table of records, each of which opens to show all that it holds. Its links keep asOf. */
export function Records({ records, asOf }: { records: LogRecord[]; asOf?: Moment }) {
  return (
    <Table name="Records" columns={columns}>
      {records.map((record) => (
        <Row key={record.position} record={record} asOf={asOf} />
      ))}
    </Table>
  );
}

interface Props {
  record: LogRecord;
  asOf?: Moment;
}

function Row({ record, asOf }: Props) {
  const [open, setOpen] = useState(false);
  return (
    <>
      <tr>
        <td class="tight">
          <button class="disclose" aria-expanded={open} onClick={() => setOpen(!open)}>
            {record.position}
          </button>
        </td>
        <td class="tight muted" title={record.time}>
          {utc(record.time)}
        </td>
        <td class="tight">
          <span class={`chip ${record.kind}`}>{record.kind}</span>
        </td>
        <td>{record.subject && <SubjectLink subject={record.subject} asOf={asOf} />}</td>
        <td class="wide">
          <Summary record={record} asOf={asOf} />
        </td>
        <td>
          <span class="chips">
            <Labels labels={record.labels} most={open ? Infinity : 3} />
          </span>
        </td>
      </tr>
      {open && (
        <tr class="opened">
          <td colSpan={columns.length}>
            <Particulars record={record} />
          </td>
        </tr>
      )}
    </>
  );
}

/** One part of a summary: our word, then the record's. */
function Phrase({ word, text }: { word: string; text: string }) {
  if (text === "") return null;
  return (
    <>
      <span class="muted">{word}</span> <Text>{text}</Text>{" "}
    </>
  );
}

function Summary({ record, asOf }: Props) {
  const { parents } = record;
  return (
    <>
      {record.action && <Phrase word="action" text={record.action} />}
      <Phrase word="from" text={record.caller} />
      <Phrase word="to" text={record.recipient} />
      <Phrase word="for" text={record.purpose} />
      <Phrase word="by" text={record.agent || (record.recipient ? "" : record.principal)} />
      {record.kind === "derived" && <span class="muted">from {parents.length === 0 && "no parent "}</span>}
      {parents.slice(0, parentsInSummary).map((parent, i) => (
        <>
          <SubjectLink subject={parent} asOf={asOf} />
          {i < parents.length - 1 && ","}{" "}
        </>
      ))}
      {parents.length > parentsInSummary && `and ${plural(parents.length - parentsInSummary, "other")} `}
      <Loss verb="declassified" labels={record.declassify} /> <Phrase word="reason" text={record.reason} />
      {record.suppressed !== "0" && `(${plural(record.suppressed, "earlier refusal")} got no record)`}
    </>
  );
}

function Particulars({ record }: Props) {
  return (
    <>
      <Facts
        facts={[
          ["Time", record.time],
          ["Written by token", record.principal],
          ["Issuer", record.issuer],
          ["Key thumbprint", record.keyThumbprint],
          ["Digest", record.digest],
          ...Object.entries(record.details),
        ]}
      />
      <pre tabIndex={0} role="group" aria-label="The record as it is hashed">
        <Text>{record.line}</Text>
      </pre>
      {record.subject && (
        <a href={subjectHref(record.subject, { position: record.position })}>Show the subject as of this record</a>
      )}
    </>
  );
}
