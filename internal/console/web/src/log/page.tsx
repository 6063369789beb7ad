import "./log.css";
import type { TargetedEvent } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { recordKinds } from "../messages.ts";
import { momentText, type Moment } from "../moment.ts";
import { filterNames, go, href, type Filters } from "../route.ts";
import { useTask } from "../task.ts";
import { Heading } from "../ui/heading.tsx";
import { fieldText, MomentField, typedMoment } from "../ui/momentfield.tsx";
import { Failure, Loading } from "../ui/notice.tsx";
import { Records } from "./records.tsx";
import { tailTask, type Tail } from "./tail.ts";

interface Props {
  filters: Filters;
  until: Moment;
}

const textFilters = {
  recipient: "Recipient or agent",
  caller: "Caller",
  issuer: "Issuer",
  label: "Declared label",
  principal: "Token name",
  keyThumbprint: "Key thumbprint",
};

/** The newest records that match the filters, kept up to date. */
export function LogPage({ filters, until }: Props) {
  const task = useMemo(() => tailTask(filters, until), [filters, until]);
  // Pausing holds one question's answer still. The next question starts live.
  const [pausedTask, setPausedTask] = useState<{ task?: unknown }>({});
  const paused = pausedTask.task === task;
  const { value: tail, error } = useTask(task, { retry: true, paused });
  const past = momentText(until) !== "";
  const live = !past && !paused && tail && !error;
  return (
    <>
      <div class="page-head">
        <div>
          <Heading title="Log" />
          <p class="muted">
            Newest first. A record holds only the labels declared on it: open its subject to see those it inherits.
          </p>
        </div>
        <div class="actions">
          {live && <span class="chip authorized">live</span>}
          {past ? (
            <a class="button" href={href({ page: "log", filters, until: {} })}>
              Back to now
            </a>
          ) : (
            <button onClick={() => setPausedTask(paused ? {} : { task })}>{paused ? "Resume" : "Pause"}</button>
          )}
        </div>
      </div>
      <FilterForm filters={filters} until={until} />
      <Failure what="The log is not up to date" error={error} />
      <section class="card">
        {tail && <Matches tail={tail} filters={filters} />}
        {!tail && !error && <Loading what="the log" />}
      </section>
    </>
  );
}

function Matches({ tail, filters }: { tail: Tail; filters: Filters }) {
  const more = tail.from > 0n;
  return (
    <>
      {tail.records.length > 0 ? (
        <Records records={tail.records} />
      ) : (
        <p class="empty">No record matches{more && ` from position ${String(tail.from)} on`}.</p>
      )}
      {more && (
        <div class="pager">
          <a class="button" href={href({ page: "log", filters, until: { position: String(tail.from - 1n) } })}>
            Older records
          </a>
        </div>
      )}
    </>
  );
}

function FilterForm({ filters, until }: Props) {
  // The fields are written only when the address changes, so a new record never undoes typing.
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    for (const name of filterNames) {
      const field = form.current?.querySelector<HTMLInputElement>(`[name=${name}]`);
      if (field) field.value = filters[name] ?? "";
    }
  }, [filters]);
  const submit = (event: TargetedEvent<HTMLFormElement>) => {
    event.preventDefault();
    const typed = filterNames.map((name) => [name, fieldText(event.currentTarget, name)] as const);
    go({ page: "log", filters: Object.fromEntries(typed), until: typedMoment(event.currentTarget) });
  };
  return (
    <form ref={form} class="card filters" aria-label="Filters" onSubmit={submit}>
      <label class="field">
        Kind
        <select name="kind">
          <option value="">any</option>
          {recordKinds.map((kind) => (
            <option>{kind}</option>
          ))}
        </select>
      </label>
      {Object.entries(textFilters).map(([name, title]) => (
        <label class="field">
          {title}
          <input name={name} spellcheck={false} autocomplete="off" />
        </label>
      ))}
      <label class="field double">
        Up to
        <MomentField moment={until} />
      </label>
      <div class="actions">
        <button class="primary">Filter</button>
        <button type="reset" onClick={() => go({ page: "log", filters: {}, until: {} })}>
          Clear
        </button>
      </div>
    </form>
  );
}
