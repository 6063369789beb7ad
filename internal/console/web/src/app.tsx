import "./app.css";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { ClusterPage } from "./cluster/page.tsx";
import { LogPage } from "./log/page.tsx";
import { href, parseRoute, subjectHref, type Route } from "./route.ts";
import { Search } from "./search.tsx";
import { session, signOut, token } from "./session.ts";
import { SignIn } from "./signin.tsx";
import { SubjectPage } from "./subject/page.tsx";

/** Returns what read returns, and renders again whenever the target fires the event. */
function useWatched<T>(target: EventTarget, event: string, read: () => T): T {
  const [, setChanges] = useState(0);
  useLayoutEffect(() => {
    const changed = () => setChanges((n) => n + 1);
    target.addEventListener(event, changed);
    return () => target.removeEventListener(event, changed);
  }, [target, event]);
  return read();
}

/** The frame around every page, or the sign-in form. */
export function App() {
  const hash = useWatched(window, "hashchange", () => location.hash);
  const secret = useWatched(session, "change", token);
  const route = useMemo(() => parseRoute(hash), [hash]);
  if (secret === null) return <SignIn />;

  const tab = (to: Route, name: string) => (
    <a href={href(to)} aria-current={to.page === route.page ? "page" : undefined}>
      {name}
    </a>
  );
  return (
    <>
      <header class="top">
        <span class="brand">
          <img src="console/icon.svg" alt="" width="22" height="22" />
          ledgerd
        </span>
        <nav aria-label="Pages">
          {tab({ page: "log", filters: {}, until: {} }, "Log")}
          {tab({ page: "cluster" }, "Cluster")}
        </nav>
        <Search />
        <button class="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main key={secret}>
        {route.page === "subject" && <SubjectPage key={subjectHref(route.subject)} {...route} />}
        {route.page === "log" && <LogPage {...route} />}
        {route.page === "cluster" && <ClusterPage />}
      </main>
      <footer class="bottom">
        Times are UTC. <a href="console/licenses.txt">Licences</a>
      </footer>
    </>
  );
}
