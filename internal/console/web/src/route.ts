// All that a page shows is named in the address's fragment, so any view can be shared. Links are
// made from a Route, which has no place for a token.
import type { Subject } from "./messages.ts";
import type { Moment } from "./moment.ts";

export const filterNames = ["kind", "recipient", "caller", "issuer", "label", "principal", "keyThumbprint"] as const;

export type Filters = Partial<Record<(typeof filterNames)[number], string>>;

export type Route =
  | { page: "subject"; subject: Subject; asOf: Moment }
  | { page: "log"; filters: Filters; until: Moment }
  | { page: "cluster" };

export function parseRoute(hash: string): Route {
  const fragment = new URLSearchParams(hash.replace(/^#/, ""));
  const get = (name: string) => fragment.get(name) ?? "";
  const moment = { position: get("position") || undefined, time: get("time") || undefined };
  const subject = { messageId: get("message"), taskId: get("task"), artifactId: get("artifact") };
  if (Object.values(subject).some(Boolean)) return { page: "subject", subject, asOf: moment };
  if (get("page") === "cluster") return { page: "cluster" };
  return { page: "log", filters: Object.fromEntries(filterNames.map((name) => [name, get(name)])), until: moment };
}

function members(route: Route): Record<string, string | undefined> {
  switch (route.page) {
    case "subject": {
      const { messageId, taskId, artifactId } = route.subject;
      return { message: messageId, task: taskId, artifact: artifactId, ...route.asOf };
    }
    case "log":
      return { page: "log", ...route.filters, ...route.until };
    case "cluster":
      return { page: "cluster" };
  }
}

export function href(route: Route): string {
  const fragment = new URLSearchParams();
  for (const [name, value] of Object.entries(members(route))) {
    if (value) fragment.set(name, value);
  }
  return `#${fragment.toString()}`;
}

export function subjectHref(subject: Subject, asOf: Moment = {}): string {
  return href({ page: "subject", subject, asOf });
}

export function go(route: Route): void {
  location.hash = href(route);
}
