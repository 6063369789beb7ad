import { useState } from "preact/hooks";
import { call, messageOf } from "../api.ts";
import { idOf } from "../format.ts";
import type { Subject } from "../messages.ts";
import { Text } from "../ui/text.tsx";

async function downloadBundle(subject: Subject): Promise<string> {
  const { bundle } = await call("LedgerService/GetBundle", { subject });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([bundle], { type: "application/octet-stream" }));
  link.download = `bundle-${idOf(subject)
    .replace(/[^\w-]+/g, "_")
    .slice(0, 64)}.jsonl`;
  link.click();
  URL.revokeObjectURL(link.href);
  return "Check it with ledgerctl audit verify.";
}

async function copyLink(fragment: string): Promise<string> {
  if (!isSecureContext) throw new Error("the browser allows copying only over HTTPS; copy the address instead");
  await navigator.clipboard.writeText(new URL(fragment, location.href).href);
  return "Link copied. It holds no token.";
}

/** What an auditor takes away from a subject's page. The fragment names the view to share. */
export function Actions({ subject, fragment }: { subject: Subject; fragment: string }) {
  const [result, setResult] = useState({ text: "", failed: false });
  const tell = (action: Promise<string>) => {
    action.then(
      (text) => setResult({ text, failed: false }),
      (error: unknown) => setResult({ text: messageOf(error), failed: true }),
    );
  };
  return (
    <div class="actions">
      <span class={result.failed ? "refusals" : "muted"} role="status">
        <Text>{result.text}</Text>
      </span>
      <button onClick={() => tell(copyLink(fragment))}>Copy link</button>
      <button onClick={() => tell(downloadBundle(subject))}>Download proof bundle</button>
    </div>
  );
}
