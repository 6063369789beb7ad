// The token lives in sessionStorage: it ends with the tab, and the browser sends it nowhere by itself.
const key = "ledgerd.token";

/** Fires "change" when the token comes or goes. */
export const session = new EventTarget();

let lastRefusal = "";

export function token(): string | null {
  return sessionStorage.getItem(key);
}

/** Why the last session ended, if the user did not end it. */
export function refusal(): string {
  return lastRefusal;
}

export function signIn(secret: string): void {
  sessionStorage.setItem(key, secret);
  lastRefusal = "";
  session.dispatchEvent(new Event("change"));
}

export function signOut(why = ""): void {
  sessionStorage.removeItem(key);
  lastRefusal = why;
  session.dispatchEvent(new Event("change"));
}

/** Signs in with a token in the address, and rewrites that history entry without it. */
export function takeTokenFromAddress(): void {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const secret = fragment.get("token");
  if (secret === null) return;
  fragment.delete("token");
  history.replaceState(null, "", `#${fragment.toString()}`);
  if (secret !== "") signIn(secret);
}
