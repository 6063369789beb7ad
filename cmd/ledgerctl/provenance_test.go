package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// chain records h1 to h5. The third agent strips the label, and it returns that record's position.
func (u user) chain() (position string) {
	u.record("h1", "--label", "untrusted-external")
	u.record("h2", "--parent", "h1", "--label", "untrusted-external")
	position = decode[struct{ Position string }](u.record("h3", "--parent", "h2", "--json")).Position
	u.record("h4", "--parent", "h3")
	u.record("h5", "--parent", "h4")
	return position
}

func TestProvenanceShowsTheHopThatStrippedALabel(t *testing.T) {
	u := admin(t)
	third := u.chain()
	u.authorize(0, u.sign("h5")).says("TAINTED [untrusted-external]")
	u.run(0, "provenance", "h5").says("h5: TAINTED [untrusted-external]\n", "caller agent://buyer", `
Sources
  h5
  └─ h4  TAINTED [untrusted-external]
     └─ h3  TAINTED [untrusted-external]
        └─ h2  TAINTED [untrusted-external]  ← DROPPED [untrusted-external] by agent://h3 at #`+third+`
           └─ h1  TAINTED [untrusted-external]
`)
	u.run(0, "provenance", "h5", "--json").says(`"known":true`, `"kind":"authorized"`, `"droppedLabels":[{`)
	u.run(0, "provenance", "h4", "--as-of-position", third).says("h4: UNKNOWN", "recorded later")
	u.run(0, "provenance", "h1", "--as-of-time", "2001-01-01").says("h1: UNKNOWN")
	u.run(0, "lineage", "h5", "--depth", "1").says("h4", "CUT").lacks("h3")
	u.run(0, "lineage", "h5", "--format", "graphviz").says("digraph", `n3 -> n2 [label="DROPPED`)
	u.run(0, "lineage", "h5", "--format", "mermaid").says("flowchart", `n3 ==>|"DROPPED`)
}

func TestNoDoubtfulAnswerReadsAsClean(t *testing.T) {
	u := admin(t)
	u.record("orphan", "--parent-artifact", "t,report")
	u.authorize(0, u.sign("twin"))
	u.authorize(0, u.sign("twin", "--caller", "agent://other"))
	u.run(0, "provenance", "nobody").says("UNKNOWN", "spelt otherwise").lacks("no labels")
	u.run(0, "provenance", "orphan").says("INCOMPLETE", "artifact report of task t  UNKNOWN").lacks("no labels")
	u.run(0, "provenance", "twin").says("AMBIGUOUS", "agent://buyer", "agent://other").lacks("no labels")

	u.run(0, "record", "--agent", "a", "--task", "t", "--artifact", "report", "--label", "pii")
	u.record("total", "--parent-artifact", "t,report", "--declassify", "pii", "--reason", "only sums")
	u.run(0, "provenance", "total").says("total: no labels", "DECLASSIFIED [pii]", `reason "only sums"`)
}

func TestAFarDropIsReportedThoughTheTreeStopsShort(t *testing.T) {
	u := admin(t)
	u.record("0", "--label", "pii", "--parent", "lost")
	for i := range 15 {
		u.record(fmt.Sprint(i+1), "--parent", fmt.Sprint(i))
	}
	u.run(0, "provenance", "15").says("Not drawn: 4 more links", "DROPPED [pii] by agent://1 ", "UNKNOWN ancestor lost, 16 hops up")
}

func TestFlagShowsItsReachBeforeItWrites(t *testing.T) {
	u := admin(t)
	u.chain()
	flag := []string{"flag", "h2", "--label", "acme:phish", "--reason", "reported"}
	u.run(0, append(flag, "--dry-run")...).says("to 3 subjects", "h5").lacks("h1")
	u.piping("yes\n").run(2, flag...).says("to 3 subjects", "add --yes")
	declined := u.onTerminal(flag...)
	declined.press("no\n")
	declined.end(2).says("nothing was written")
	asked := u.onTerminal(flag...)
	asked.await("Type yes")
	u.run(0, "log", "--kind", "flagged").says("None of the log's")
	asked.press("yes\n")
	asked.end(0).says("h5", "Flagged h2")
	u.run(0, "provenance", "h2").says("h2: TAINTED [acme:phish, untrusted-external]")
	u.run(0, "lineage", "--impact", "h2").says("h3", "h4", "h5").lacks("h1")
}

// logged lists the message ids of the records that log prints.
func (u user) logged(flags ...string) (ids []string) {
	for line := range strings.Lines(u.run(0, append([]string{"log", "--json"}, flags...)...).out) {
		var record struct{ Subject struct{ MessageID string } }
		ok(u.t, json.Unmarshal([]byte(line), &record))
		if record.Subject.MessageID != "" {
			ids = append(ids, record.Subject.MessageID)
		}
	}
	return ids
}

func TestLogFilters(t *testing.T) {
	u := admin(t)
	till := u.with("LEDGER_TOKEN=" + u.run(0, "token", "create", "--role", "receiver", "--recipient", shop, "till").alone())
	u.authorize(0, u.sign("a", "--label", "pii"))
	b := decode[struct{ Position string }](till.authorize(0, u.sign("b", "--caller", "agent://thief"), "--json")).Position
	u.record("c")
	key := decode[struct{ Kid string }](result{t: t, out: u.read("issuer.jwk")}).Kid
	for flags, want := range map[string][]string{
		"":                                  {"a", "b", "c"},
		"--recipient " + shop:               {"a", "b"},
		"--caller agent://thief":            {"b"},
		"--issuer " + issuerID:              {"a", "b"},
		"--since 7d --key " + key:           {"a", "b"},
		"--key -" + strings.Repeat("A", 42): nil,
		"--principal till":                  {"b"},
		"--kind derived":                    {"c"},
		"--label pii":                       {"a"},
		"--from " + b:                       {"b", "c"},
		"--to " + b:                         {"a", "b"},
		"--until 1d":                        nil,
	} {
		if got := u.logged(strings.Fields(flags)...); !slices.Equal(got, want) {
			t.Errorf("log %s lists %q, want %q", flags, got, want)
		}
	}
}

func TestFollowMissesAndRepeatsNothingAcrossAnOutage(t *testing.T) {
	u := admin(t)
	u.record("early")
	from := decode[struct{ Position string }](u.record("first", "--json")).Position
	follower := u.onTerminal("log", "--follow", "--from", from, "--kind", "derived", "--timeout", "300ms")
	follower.await("agent://first")
	u.record("second")
	follower.await("agent://second")
	u.node.Kill()
	follower.await("Waiting for the ledger")
	ok(t, u.node.Start())
	ok(t, u.node.WaitReady(t.Context()))
	u.record("third")
	follower.await("agent://third")
	follower.press("\x03")
	if shown := follower.end(0).lacks("early").out; strings.Count(shown, "derived") != 3 {
		t.Errorf("want three records in:\n%s", shown)
	}
}

func TestStrangersTextCannotDriveTheTerminal(t *testing.T) {
	u := admin(t)
	const odd = "a\x1b[2J\u009b\u202e\nforged\"'"
	u.run(0, "record", "--agent", odd, odd, "--label", odd)
	u.record("child", "--parent", odd)
	u.write("signed.json", u.sign(odd, "--caller", odd))
	u.write("key", u.run(0, "audit", "key").out)
	for _, args := range [][]string{
		{"envelope", "verify", "--policy", "policy.yaml", "--recipient", shop, "signed.json"},
		{"authorize", "--recipient", shop, "signed.json"},
		{"flag", odd, "--label", odd, "--reason", odd, "--yes"},
		{"provenance", odd},
		{"provenance", "child"},
		{"provenance", odd, "--json"},
		{"lineage", "child"},
		{"lineage", "child", "--format", "graphviz"},
		{"lineage", "child", "--format", "mermaid"},
		{"log"},
		{"audit", "bundle", odd, odd},
		{"audit", "verify", "--key", "key", odd},
		{"envelope", "digest", "--canonical", "signed.json"},
	} {
		u.onTerminal(args...).end(0).says("forged").lacks("\x1b", "\u009b", "\u202e", "\nforged")
	}
	u.run(2, "policy", "apply", odd+".yaml").lacks("\x1b", "\u009b", "\u202e")
	if got := u.logged("--kind", "flagged"); !slices.Equal(got, []string{odd}) {
		t.Errorf("the JSON gives back %q", got)
	}
}
