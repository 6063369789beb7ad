/** A JSON object from the other side, whose members may be anything. */
export type JsonObject = Partial<Record<string, unknown>>;

/** The value if it is an object, and otherwise an empty one. */
export function asObject(value: unknown): JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) ? value : {};
}

/** The value if it is an array, and otherwise an empty one. */
export function asArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

/** The value if it is a string, and otherwise an empty one. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

/** The object that the text holds, or an empty one. */
export function parseObject(text: string): JsonObject {
  try {
    return asObject(JSON.parse(text));
  } catch {
    return {};
  }
}
