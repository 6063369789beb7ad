import { useRef, useState } from "preact/hooks";
import { go } from "./route.ts";
import { useShortcut } from "./ui/shortcut.ts";

/** Opens a subject by its exact id. Nothing is trimmed, since an id may begin or end with a space. */
export function Search() {
  const [kind, setKind] = useState("message");
  const [id, setId] = useState("");
  const [artifactId, setArtifactId] = useState("");
  const input = useRef<HTMLInputElement>(null);
  useShortcut("/", () => input.current?.select());

  const submit = (event: Event) => {
    event.preventDefault();
    const subject =
      kind === "message"
        ? { messageId: id, taskId: "", artifactId: "" }
        : { messageId: "", taskId: id, artifactId: kind === "artifact" ? artifactId : "" };
    go({ page: "subject", subject, asOf: {} });
  };
  const exact = { required: true, spellcheck: false, autocomplete: "off", autocapitalize: "off" } as const;
  const name = kind === "message" ? "Message id" : "Task id";
  return (
    <form class="search" role="search" onSubmit={submit}>
      <select aria-label="Kind of subject" value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
        <option value="message">Message</option>
        <option value="task">Task</option>
        <option value="artifact">Artifact</option>
      </select>
      <input
        {...exact}
        ref={input}
        aria-label={name}
        aria-keyshortcuts="/"
        placeholder={name}
        value={id}
        onInput={(event) => setId(event.currentTarget.value)}
      />
      {kind === "artifact" && (
        <input
          {...exact}
          aria-label="Artifact id"
          placeholder="Artifact id"
          value={artifactId}
          onInput={(event) => setArtifactId(event.currentTarget.value)}
        />
      )}
      <button>Search</button>
    </form>
  );
}
