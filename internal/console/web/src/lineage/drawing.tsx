import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { count, idOf } from "../format.ts";
import type { Moment } from "../moment.ts";
import { subjectHref } from "../route.ts";
import { standing } from "../standing.ts";
import { Loss, TaintChips } from "../ui/chips.tsx";
import { useShortcut } from "../ui/shortcut.ts";
import { spelledOut, SubjectKind, Text } from "../ui/text.tsx";
import { isFold, type Arrow, type Fold, type Picture } from "./fold.ts";
import type { Vertex } from "./graph.ts";
import { boxSize, markSize, neighbour, place, type Layout, type PlacedBox } from "./layout.ts";
import { groupStanding, tally } from "./traits.ts";

/** A picture shrinks to fit its frame, but not past where its text can be read. Then it scrolls. */
const smallestScale = 0.75;

interface Props {
  picture: Picture;
  asOf: Moment;
  openFold: (fold: Fold) => void;
}

/** The lineage as boxes and arrows. It is one stop for Tab, and the arrow keys move within it. */
export function Drawing({ picture, asOf, openFold }: Props) {
  const layout = useMemo(() => place(picture), [picture]);
  const frame = useRef<HTMLDivElement>(null);
  const [scale, setScale] = useState(1);
  const root = () => frame.current?.querySelector<HTMLElement>("[aria-current]");

  useLayoutEffect(() => {
    const element = frame.current;
    if (!element) return;
    const fit = () => setScale(Math.min(1, Math.max(smallestScale, (element.offsetWidth - 20) / layout.width)));
    fit();
    addEventListener("resize", fit);
    return () => removeEventListener("resize", fit);
  }, [layout]);
  useLayoutEffect(() => {
    const [element, at] = [frame.current, layout.boxes.find(({ box }) => box === picture.root)];
    element?.scrollTo((at?.x ?? 0) * scale - element.clientWidth / 2, (at?.y ?? 0) * scale - element.clientHeight / 2);
  }, [layout, picture, scale]);
  useShortcut("g", () => root()?.focus());

  const attributes = (placed: PlacedBox) => ({
    style: pixels({ left: placed.x - boxSize.width / 2, top: placed.y - boxSize.height / 2, ...boxSize }),
    tabIndex: placed.box === picture.root ? 0 : -1,
    onKeyDown: (event: KeyboardEvent) => {
      const next = event.altKey || event.metaKey ? undefined : neighbour(layout.boxes, placed, event.key);
      if (!next) return;
      event.preventDefault();
      frame.current?.querySelectorAll<HTMLElement>(".box")[layout.boxes.indexOf(next)]?.focus();
    },
  });
  return (
    <div class="frame" ref={frame} role="group" aria-label="Lineage graph" aria-keyshortcuts="g">
      <div class="canvas" style={{ ...pixels({ width: layout.width, height: layout.height }), zoom: scale }}>
        <Arrows layout={layout} />
        {layout.boxes.map((placed) => {
          const { box } = placed;
          return isFold(box) ? (
            <button
              {...attributes(placed)}
              class={`box fold ${groupStanding(box.members)}`}
              onClick={() => openFold(box)}
            >
              <FoldFace fold={box} />
            </button>
          ) : (
            <a
              {...attributes(placed)}
              class={`box ${standing(box)}`}
              href={subjectHref(box.subject, asOf)}
              aria-current={box === picture.root ? "page" : undefined}
            >
              <SubjectFace vertex={box} />
            </a>
          );
        })}
      </div>
    </div>
  );
}

/** Gives a style's lengths their unit, without which the browser ignores them. */
function pixels(lengths: Record<string, number>): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${length}px`]));
}

function SubjectFace({ vertex }: { vertex: Vertex }) {
  const id = idOf(vertex.subject);
  return (
    <>
      <span class="name">
        <span class="id" title={spelledOut(id)}>
          <Text>{id}</Text>
        </span>
        <span class="kind">
          <SubjectKind subject={vertex.subject} />
        </span>
      </span>
      <TaintChips taint={vertex} most={vertex.incomplete || vertex.ambiguous ? 1 : 2} />
    </>
  );
}

function FoldFace({ fold }: { fold: Fold }) {
  const found = tally(fold.members).map(([trait, n]) => `${count(n)} ${trait}`);
  return (
    <>
      <strong>{count(fold.members.length)} more, folded</strong>
      <span class="tally" title={found.join(", ")}>
        {found.join(", ") || "none has a label"}
      </span>
    </>
  );
}

function toneOf({ dropped, declassified }: Arrow): string {
  if (dropped.length > 0) return "dropped";
  return declassified.length > 0 ? "declassified" : "plain";
}

function Arrows({ layout }: { layout: Layout }) {
  return (
    <>
      <svg width={layout.width} height={layout.height} aria-hidden="true">
        {["plain", "dropped", "declassified"].map((tone) => (
          <marker
            id={`head-${tone}`}
            class={tone}
            markerUnits="userSpaceOnUse"
            markerWidth="9"
            markerHeight="8"
            refX="8"
            refY="4"
            orient="auto"
          >
            <path d="M0,0L9,4L0,8z" />
          </marker>
        ))}
        {layout.arrows.map(({ arrow, path }) => (
          <path class={`arrow ${toneOf(arrow)}`} d={path} marker-end={`url(#head-${toneOf(arrow)})`} />
        ))}
      </svg>
      {layout.arrows
        .filter(({ arrow }) => toneOf(arrow) !== "plain")
        .map(({ arrow, x, y }) => (
          <div class="caption" style={pixels({ left: x, top: y, width: markSize.width })}>
            <Loss verb="dropped" labels={arrow.dropped} most={1} />
            <Loss verb="declassified" labels={arrow.declassified} most={1} />
          </div>
        ))}
    </>
  );
}
