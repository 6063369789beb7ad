import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../format.ts";

interface Props<T> {
  items: T[];
  size: number;
  /** What the items are, in the plural. */
  name: string;
  children: (shown: T[]) => ComponentChildren;
}

/** Shows a long list a page at a time. A different list starts at its first page. */
export function Paged<T>({ items, size, name, children }: Props<T>) {
  const [place, setPlace] = useState({ items, page: 0 });
  const page = place.items === items ? place.page : 0;
  const last = Math.ceil(items.length / size) - 1;
  // A disabled button would lose the keyboard's focus, so these only say that they are.
  const step = (text: string, to: number) => (
    <button aria-disabled={to === page} onClick={() => setPlace({ items, page: to })}>
      {text}
    </button>
  );
  const shown = items.slice(page * size, (page + 1) * size);
  return (
    <>
      {children(shown)}
      {last > 0 && (
        <nav class="pager" aria-label={`Pages of ${name}`}>
          <span class="muted" role="status">
            {count(page * size + 1)}–{count(page * size + shown.length)} of {count(items.length)}
          </span>
          {step("First", 0)}
          {step("Previous", Math.max(0, page - 1))}
          {step("Next", Math.min(last, page + 1))}
          {step("Last", last)}
        </nav>
      )}
    </>
  );
}
