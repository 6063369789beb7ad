import assert from "node:assert/strict";
import { test } from "node:test";
import { parseMoment } from "../src/moment.ts";

test("positions and times are read as people type them", () => {
  for (const [typed, want] of Object.entries({
    "": {},
    " Now ": {},
    "0": { position: "0" },
    "#042": { position: "42" },
    "9007199254740993": { position: "9007199254740993" },
    "2027-01-15 12:00": { time: "2027-01-15T12:00:00Z" },
    "2027-01-15 12:00:05 UTC": { time: "2027-01-15T12:00:05Z" },
    "2027-01-15t12:00:05.000123z": { time: "2027-01-15T12:00:05.000123Z" },
    "2027-01-15 12:00:05 +0530": { time: "2027-01-15T12:00:05+05:30" },
  })) {
    assert.deepEqual(parseMoment(typed), want, typed);
  }
});

test("what is neither is refused, not guessed", () => {
  for (const typed of [
    "-1",
    "1.5",
    "yesterday",
    "2027-01-15",
    "01/02/2027 12:00",
    "2027-02-30 12:00",
    "2027-13-01 12:00",
  ]) {
    assert.equal(parseMoment(typed), undefined, typed);
  }
});
