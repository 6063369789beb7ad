import { asArray, asObject, parseObject, type JsonObject } from "../json.ts";
import { Refusal } from "../refusal.ts";

/** Far more than any refusal takes. */
const peekChars = 64 << 10;

/** The start of an answer: a short body, or a stream's first event. The response stays unread. */
export async function peek(response: Response): Promise<JsonObject> {
  const reader = response.clone().body?.getReader() as ReadableStreamDefaultReader<Uint8Array> | undefined;
  const stream = response.headers.get("content-type")?.startsWith("text/event-stream");
  const decoder = new TextDecoder();
  let text = "";
  try {
    while (reader && text.length < peekChars) {
      const { done, value } = await reader.read();
      if (done) break;
      text += decoder.decode(value, { stream: true });
      const event = stream ? firstEvent(text) : undefined;
      if (event !== undefined) return parseObject(event);
    }
    return parseObject(stream ? (firstEvent(`${text}\n\n`) ?? "") : text);
  } finally {
    // This settles only once the SDK has finished with the other copy.
    reader?.cancel().catch(() => undefined);
  }
}

function firstEvent(text: string): string | undefined {
  const data: string[] = [];
  for (const line of text.split(/\r?\n/).slice(0, -1)) {
    if (line.startsWith("data:")) data.push(line.slice("data:".length));
    else if (line === "" && data.length) return data.join("\n");
  }
  return undefined;
}

/** Finds a refusal in the error of any binding. Only 0.3 REST does not wrap it in a member `error`. */
export function readRefusal(answer: JsonObject): Refusal | undefined {
  const { data, details } = asObject(answer.error ?? answer);
  const typed = [...asArray(data), ...asArray(details)].map((detail) => asObject(detail).metadata);
  const members = [data, ...typed].map(asObject).find(({ outcome, extension }) => outcome && extension);
  return members && new Refusal(members);
}

/** Whether the SDK is sure to throw on this answer, so that it may go without the echo. */
export function isError(response: Response, answer: JsonObject): boolean {
  return !response.ok || ("error" in answer && Object.keys(answer).every((name) => ["jsonrpc", "id", "error"].includes(name)));
}
