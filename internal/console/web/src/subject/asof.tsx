import type { TargetedEvent } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Subject } from "../messages.ts";
import { momentText, type Moment } from "../moment.ts";
import { go, subjectHref } from "../route.ts";
import { MomentField, typedMoment } from "../ui/momentfield.tsx";

interface Props {
  subject: Subject;
  asOf: Moment;
  /** The number of records in the log, and in the prefix that is shown, once they are known. */
  logSize?: bigint;
  shownSize?: bigint;
}

/** Moves the page through the log's past. */
export function AsOf({ subject, asOf, logSize = 0n, shownSize }: Props) {
  const last = Math.max(0, Number(logSize) - 1);
  // The slider is written only when an answer comes, so it holds still under the hand until then.
  const slider = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (slider.current && shownSize !== undefined) slider.current.value = String(shownSize - 1n);
  }, [shownSize, last]);

  const submit = (event: TargetedEvent<HTMLFormElement>) => {
    event.preventDefault();
    go({ page: "subject", subject, asOf: typedMoment(event.currentTarget) });
  };
  const past = momentText(asOf) !== "";
  return (
    <form class={`card as-of ${past ? "past" : ""}`} onSubmit={submit}>
      <label>
        As of <MomentField moment={asOf} />
      </label>
      <input
        ref={slider}
        type="range"
        aria-label="Position in the log"
        max={last}
        onChange={({ currentTarget: { value } }) =>
          location.replace(subjectHref(subject, Number(value) === last ? {} : { position: value }))
        }
      />
      <span class="extent" role="status">
        {shownSize === 0n && "before the first record"}
        {!!shownSize && `position ${String(shownSize - 1n)} of ${Math.max(last, Number(shownSize) - 1)}`}
      </span>
    </form>
  );
}
