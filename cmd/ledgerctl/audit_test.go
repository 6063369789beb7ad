package main

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// auditor has the file ledger.key, and verifies with no ledger and no token.
func (u user) auditor() func(wantExit int, file string, flags ...string) result {
	u.write("ledger.key", u.run(0, "audit", "key").alone())
	away := u.with("LEDGER_TOKEN=")
	return func(wantExit int, file string, flags ...string) result {
		u.t.Helper()
		return away.piping(file).run(wantExit, append([]string{"audit", "verify", "--key", "ledger.key", "-"}, flags...)...)
	}
}

func TestAnyEditOfAnExportFailsVerify(t *testing.T) {
	u := admin(t)
	u.chain()
	verify := u.auditor()
	for covers, flags := range map[string][]string{"the whole log": nil, "only positions 2 to 6": {"--from", "2", "--to", "6"}} {
		export := u.run(0, append([]string{"audit", "export", "-"}, flags...)...).out
		verify(0, export).says(covers)
		verify(0, "\ufeff"+strings.ReplaceAll(export, "\n", "\r\n"), "--json").says(`"verified":true`)
		lines := slices.Collect(strings.Lines(export))
		for i := 1; i < len(lines); i++ {
			changed, swapped := slices.Clone(lines), slices.Clone(lines)
			changed[i] = strings.Replace(lines[i], `"principal":"`, `"principal":"x`, 1)
			swapped[i-1], swapped[i] = lines[i], lines[i-1]
			for _, edited := range [][]string{changed, swapped, slices.Concat(lines[:i], lines[i+1:]), lines[:i]} {
				verify(1, strings.Join(edited, "")).says("verification failed").lacks("Verified")
			}
		}
		verify(1, export[:len(export)-9], "--json").says(`"verified":false`)
	}
	verify(0, u.run(0, "audit", "export", "--until", "2001-01-01", "-").out).says("an empty range")
}

func TestSinceShowsThatTheLogOnlyGrew(t *testing.T) {
	u := admin(t)
	verify := u.auditor()
	older := u.run(0, "audit", "export", "-").out
	u.record("a")
	u.write("monday", u.run(0, "audit", "checkpoint").out)
	u.record("b")
	verify(0, u.run(0, "audit", "export", "-").out, "--since", "monday").says("has only grown")
	verify(1, older, "--since", "monday")
	u.run(0, "audit", "checkpoint", "--since", "monday").says("has only grown")
	u.piping(strings.Replace(u.read("monday"), "\n", "\n1", 1)).run(1, "audit", "checkpoint", "--since", "-")
}

func TestABundleProvesItsOwnMessageAlone(t *testing.T) {
	u := admin(t)
	verify := u.auditor()
	u.write("signed.json", u.sign("m"))
	u.write("altered.json", strings.Replace(u.read("signed.json"), "pay the", "rob the", 1))
	u.authorize(0, u.read("signed.json"))
	bundle := u.run(0, "audit", "bundle", "m").out
	verify(0, bundle, "--message", "signed.json").says("signed by "+issuerID, "for exactly this message", "not that the log has no others")
	verify(1, bundle, "--message", "altered.json")
	verify(1, strings.Replace(bundle, "agent://buyer", "agent://other", 1))
	u.run(2, "audit", "bundle", "nobody").says("cannot prove an absence")
}

func TestAnExportDrawsABarOnlyOnATerminalAndIsWholeOrAbsent(t *testing.T) {
	u := admin(t)
	u.onTerminal("audit", "export", "-").end(2).says("is a terminal")
	u.onTerminal("audit", "export", "log.jsonl").end(0).says("\r[", "%", "\r\x1b[KSaved the export")
	u.run(0, "audit", "export", "log.jsonl").lacks("\r")
	u.run(0, "audit", "verify", "--key", u.run(0, "audit", "key").alone(), "log.jsonl")
	saved := u.read("log.jsonl")
	u.node.Kill()
	u.run(2, "--timeout", "100ms", "audit", "export", "log.jsonl").says("was not saved")
	if partial := must(filepath.Glob(filepath.Join(u.dir, ".*"))); u.read("log.jsonl") != saved || len(partial) > 0 {
		t.Errorf("a failed export changed the file, or left %q", partial)
	}
}
