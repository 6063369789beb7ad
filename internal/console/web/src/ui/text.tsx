// Text that someone else chose. Characters that hide, or that reorder their neighbours, are spelt
// out, so that they cannot make one id pass for another.
import { idOf, kindOf } from "../format.ts";
import type { Subject } from "../messages.ts";
import type { Moment } from "../moment.ts";
import { subjectHref } from "../route.ts";

const unseen = /([\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]|[^\P{Z} ]|^ | $|(?<= ) )/gu;

function codePoint(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0")}`;
}

/** For tooltips and titles, which cannot hold a Text. */
export function spelledOut(text: string): string {
  return text.replace(unseen, (character) => `‹${codePoint(character)}›`);
}

export function Text({ children }: { children: string }) {
  // Splitting on a group puts the matches at the odd indexes.
  const parts = children.split(unseen);
  return <bdi>{parts.map((part, i) => (i % 2 === 0 ? part : <span class="unseen">{codePoint(part)}</span>))}</bdi>;
}

/** Names a subject's kind, and an artifact's task. */
export function SubjectKind({ subject }: { subject: Subject }) {
  const kind = kindOf(subject);
  return kind === "artifact" ? (
    <>
      artifact of <Text>{subject.taskId}</Text>
    </>
  ) : (
    <>{kind}</>
  );
}

export function SubjectLink({ subject, asOf }: { subject: Subject; asOf?: Moment }) {
  return (
    <>
      <a class="id" href={subjectHref(subject, asOf)}>
        <Text>{idOf(subject)}</Text>
      </a>
      {!subject.messageId && (
        <span class="muted">
          {" "}
          (<SubjectKind subject={subject} />)
        </span>
      )}
    </>
  );
}
