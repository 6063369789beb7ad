import { useLayoutEffect, useRef } from "preact/hooks";
import { momentHint, momentText, parseMoment, type Moment } from "../moment.ts";

/** A form's field named "moment". The form cannot be sent while parseMoment refuses the text. */
export function MomentField({ moment }: { moment: Moment }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (!input.current) return;
    input.current.value = momentText(moment);
    input.current.setCustomValidity("");
  }, [moment]);
  return (
    <input
      ref={input}
      name="moment"
      placeholder="now, a position or a time"
      autocomplete="off"
      onInput={({ currentTarget: field }) =>
        field.setCustomValidity(parseMoment(field.value) ? "" : `Enter ${momentHint}.`)
      }
    />
  );
}

/** The text of a form's field. */
export function fieldText(form: HTMLFormElement, name: string): string {
  const value = new FormData(form).get(name);
  return typeof value === "string" ? value : "";
}

export function typedMoment(form: HTMLFormElement): Moment {
  return parseMoment(fieldText(form, "moment")) ?? {};
}
