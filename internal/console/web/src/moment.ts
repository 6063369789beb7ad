/** A point in the log's past: a position, or an RFC 3339 time. With neither, it is now. */
export interface Moment {
  position?: string;
  time?: string;
}

export const momentHint = "a position such as 42, or a time such as 2027-01-15 12:00:00 (UTC unless it has an offset)";

const timePattern = /^(\d{4}-\d\d-\d\d)[ T]+(\d\d:\d\d)(:\d\d(?:\.\d{1,9})?)? *(?:Z|UTC|([+-]\d\d):?(\d\d))?$/i;

/** Reads what a person typed. It returns undefined for text that is neither a position nor a time. */
export function parseMoment(typed: string): Moment | undefined {
  const text = typed.trim();
  if (text === "" || text.toLowerCase() === "now") return {};
  if (/^#?\d{1,19}$/.test(text)) return { position: BigInt(text.replace("#", "")).toString() };
  const [, day, minute = "", second = ":00", offsetHours, offsetMinutes = ""] = timePattern.exec(text) ?? [];
  if (day === undefined) return undefined;
  const time = `${day}T${minute}${second}${offsetHours ? `${offsetHours}:${offsetMinutes}` : "Z"}`;
  // Date takes 30 February for a day in March.
  const real = !Number.isNaN(Date.parse(time)) && new Date(day).toISOString().startsWith(day);
  return real ? { time } : undefined;
}

/** The moment as parseMoment reads it; empty for now. */
export function momentText(moment: Moment): string {
  return moment.position ?? moment.time ?? "";
}
