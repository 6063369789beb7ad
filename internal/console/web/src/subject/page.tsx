import "./subject.css";
import { useMemo, useState } from "preact/hooks";
import { logSize } from "../api.ts";
import { idOf, plural } from "../format.ts";
import type { Fold } from "../lineage/fold.ts";
import { SubjectList } from "../lineage/list.tsx";
import { LineagePanel } from "../lineage/panel.tsx";
import { Records } from "../log/records.tsx";
import type { Provenance, Subject } from "../messages.ts";
import { momentText, type Moment } from "../moment.ts";
import { subjectHref } from "../route.ts";
import { doubts } from "../standing.ts";
import { useTask, type Task } from "../task.ts";
import { Heading } from "../ui/heading.tsx";
import { Failure, Loading, Notice } from "../ui/notice.tsx";
import { Paged } from "../ui/paged.tsx";
import { SubjectKind, SubjectLink, Text } from "../ui/text.tsx";
import { Actions } from "./actions.tsx";
import { AsOf } from "./asof.tsx";
import { LabelsCard } from "./labels.tsx";
import { firstPages, readingTask, type Reading } from "./read.ts";
import { Verdict } from "./verdict.tsx";

interface Props {
  subject: Subject;
  asOf: Moment;
}

const readLogSize: Task<bigint> = async (signal, report) => report(await logSize(signal));

/** All that the ledger knows of one subject, at one moment. */
export function SubjectPage({ subject, asOf }: Props) {
  // Setting this, even to the same number of pages, reads the subject again.
  const [effort, setEffort] = useState({ pages: firstPages });
  const task = useMemo(() => readingTask(subject, asOf, effort.pages), [subject, asOf, effort]);
  const { value: reading, error } = useTask(task);
  const { value: size } = useTask(readLogSize, { retry: true });
  const readAgain = () => setEffort({ ...effort });
  return (
    <>
      <div class="page-head">
        <div>
          <p class="eyebrow">
            <SubjectKind subject={subject} />
          </p>
          <Heading title={idOf(subject)}>
            <span class="id">
              <Text>{idOf(subject)}</Text>
            </span>
          </Heading>
        </div>
        <Actions subject={subject} fragment={subjectHref(subject, asOf)} />
      </div>
      <AsOf subject={subject} asOf={asOf} logSize={size} shownSize={reading && BigInt(reading.provenance.logSize)} />
      {momentText(asOf) && (
        <Notice tone="note">
          <strong>This is the past.</strong> Later records, and the labels that they bring, are left out.{" "}
          <a href={subjectHref(subject)}>Back to now</a>
        </Notice>
      )}
      <Failure what={reading ? "The lineage is unknown" : "Nothing is known"} error={error} retry={readAgain} />
      {reading && <Doubts subject={subject} asOf={asOf} provenance={reading.provenance} readAgain={readAgain} />}
      {(reading?.provenance.nextPageToken || reading?.lineage?.more) && (
        <Notice tone="doubt">
          <strong>Partly read.</strong> There are more{" "}
          {reading.lineage?.more ? "subjects" : "records or dropped labels"} than this page has read.{" "}
          <button onClick={() => setEffort({ pages: effort.pages * 4 })}>Read more</button>
        </Notice>
      )}
      {reading?.lineage?.cut && (
        <Notice tone="doubt">
          <strong>The lineage is cut.</strong> The ledger stopped at its limit. Open a far subject to go on from there.
        </Notice>
      )}
      {reading && <Findings reading={reading} asOf={asOf} failed={!!error} />}
      {!reading && !error && <Loading what="the subject" />}
    </>
  );
}

function Doubts({ subject, asOf, provenance, readAgain }: Props & { provenance: Provenance; readAgain: () => void }) {
  const found = doubts(provenance);
  if (found.length === 0) return null;
  const trimmed = {
    messageId: subject.messageId.trim(),
    taskId: subject.taskId.trim(),
    artifactId: subject.artifactId.trim(),
  };
  const padded = !provenance.known && idOf(trimmed) !== "" && subjectHref(trimmed) !== subjectHref(subject);
  return (
    <Notice tone="doubt">
      <strong>This answer is {found.join(" and ")}.</strong> <Text>{provenance.detail}</Text>{" "}
      {padded && (
        <>
          The id has spaces around it: try <SubjectLink subject={trimmed} asOf={asOf} />.{" "}
        </>
      )}
      <button onClick={readAgain}>Ask again</button>
    </Notice>
  );
}

function Findings({
  reading: { provenance, lineage },
  asOf,
  failed,
}: {
  reading: Reading;
  asOf: Moment;
  failed: boolean;
}) {
  // Each opening is a new object, so that opening the same fold again brings the list back into view.
  const [fold, setFold] = useState<Fold>();
  const { records } = provenance;
  return (
    <>
      <div class="findings">
        <div class="summary">
          <Verdict provenance={provenance} />
          <LabelsCard provenance={provenance} asOf={asOf} />
        </div>
        <section class="card lineage">
          {lineage && <LineagePanel graph={lineage.graph} asOf={asOf} openFold={(opened) => setFold({ ...opened })} />}
          {!lineage && (failed ? <p class="empty">The lineage could not be read.</p> : <Loading what="the lineage" />)}
        </section>
      </div>
      {records.length > 0 && (
        <section class="card">
          <header>
            <h2>{plural(records.length, "record")} of this subject</h2>
          </header>
          <Paged items={records} size={10} name="records">
            {(shown) => <Records records={shown} asOf={asOf} />}
          </Paged>
        </section>
      )}
      {lineage && lineage.graph.vertices.length > 1 && (
        <SubjectList vertices={lineage.graph.vertices} fold={fold} closeFold={() => setFold(undefined)} asOf={asOf} />
      )}
    </>
  );
}
