import { useState } from "preact/hooks";
import { call, messageOf } from "./api.ts";
import { refusal, signIn } from "./session.ts";
import { Heading } from "./ui/heading.tsx";
import { Failure } from "./ui/notice.tsx";

/** Asks for a token, and keeps it only once the ledger has accepted it. */
export function SignIn() {
  const [typed, setTyped] = useState("");
  const [error, setError] = useState(refusal);
  const submit = (event: Event) => {
    event.preventDefault();
    const secret = typed.trim();
    // Status is answered without a quorum, which is when the cluster page is needed most.
    call("AdminService/GetStatus", {}, { secret }).then(
      () => signIn(secret),
      (refused: unknown) => setError(messageOf(refused)),
    );
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width="36" height="36" />
        <Heading title="Sign in">Sign in to ledgerd</Heading>
        <label class="field">
          Auditor’s token
          <input
            type="password"
            autocomplete="off"
            required
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
        </label>
        <Failure what="Not signed in" error={error} />
        <button class="primary">Sign in</button>
        <p class="muted">
          The token is kept for this tab and sent only to this node. An admin makes one with{" "}
          <code>ledgerctl token create --role auditor NAME</code>
        </p>
      </form>
    </main>
  );
}
