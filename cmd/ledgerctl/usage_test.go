package main

import (
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

func manual() string { return string(must(os.ReadFile("../../docs/cli.md"))) }

func TestTheManualsWalkRunsAsWritten(t *testing.T) {
	u := admin(t)
	u.dir = t.TempDir()
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(manual(), -1)
	wants := [][]string{
		{"Made 2 changes"},
		{"authorized", "Nothing was consumed"},
		{"authorized", "TAINTED [pii]", "(replayed)", "exit 1"},
		{"sale-1: TAINTED [pii]", "principal shop", "for exactly this message"},
	}
	if len(blocks) != len(wants) {
		t.Fatalf("the manual has %d blocks, and this test knows %d", len(blocks), len(wants))
	}
	for i, block := range blocks {
		u.bash(block[1]).says(wants[i]...)
	}
}

func TestTheAPIPagesExampleSpendsAKeyUnderTheExamplePolicy(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil || runtime.GOOS != "linux" {
		t.Skip("the example needs Linux and curl")
	}
	firstBlock := func(page string) string {
		return string(regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindSubmatch(must(os.ReadFile("../../docs/" + page)))[1])
	}
	u := admin(t)
	u.piping(firstBlock("policy.md")).run(0, "policy", "apply", "-")
	u.bash("LEDGER_ADDR=$LEDGER_ADDR,$LEDGER_ADDR\n" + firstBlock("api.md")).says(`"consumed"`)
}

// commandsUnder finds the commands as a shell does.
func commandsUnder(u user, words ...string) (found [][]string) {
	children := strings.Fields(u.run(0, append(append([]string{"completion", "words", "--"}, words...), "")...).out)
	if len(children) == 0 {
		return [][]string{words}
	}
	for _, child := range children {
		found = append(found, commandsUnder(u, append(words[:len(words):len(words)], child)...)...)
	}
	return found
}

func TestEveryCommandIsInTheManualAndEveryFlagHasAVariable(t *testing.T) {
	u := offline(t)
	all := commandsUnder(u)
	if len(all) < 30 {
		t.Fatalf("completion knows only %q", all)
	}
	for _, words := range all {
		if name := "`" + strings.Join(words, " ") + "`"; !strings.Contains(manual(), name) {
			t.Errorf("the manual lacks %s", name)
		}
		_, flags, _ := strings.Cut(u.run(0, append(words, "--help")...).out, "\nFlags:")
		for _, flag := range regexp.MustCompile(`\n  (-\w, |    )--`).Split(flags, -1)[1:] {
			if !strings.Contains(flag, "($LEDGER") && !strings.HasPrefix(flag, "help") && !strings.HasPrefix(flag, "version") {
				t.Errorf("%q has no variable for --%s", words, flag)
			}
		}
	}
}

func TestVariablesStandInForTheirOwnCommandsFlags(t *testing.T) {
	u := admin(t).with("LEDGERCTL_JSON=1", "LEDGERCTL_RECORD_AGENT=a", "LEDGERCTL_RECORD_LABEL=pii,secret", "LEDGERCTL_LOG_FROM=nonsense")
	u.run(0, "record", "m").says(`"labels":["pii","secret"]`)
	u.run(0, "record", "n", "--label", "a:b").says(`"labels":["a:b"]`)
	u.run(2, "log").says("--from", "nonsense")
	u.with("LEDGERCTL_FLAG_YES=1").run(0, "flag", "n", "--label", "pii", "--reason", "r").says(`"position"`)
}

func TestMistakesExitWith2AndNameTheCause(t *testing.T) {
	u := admin(t)
	for words, args := range map[string][]string{
		"unexpected argument":       {"nonsense"},
		"missing flags: --key":      {"audit", "verify", "log.jsonl"},
		"no such file":              {"audit", "verify", "--key", "ledger.key", "log.jsonl"},
		"--caller is empty":         {"log", "--caller", ""},
		"a label is empty":          {"record", "--agent", "a", "m", "--label", "pii", "--label", ""},
		"is not UTF-8":              {"record", "--agent", "a", "m\xff"},
		"name one subject":          {"provenance", "m", "--task", "t"},
		"is not a time":             {"log", "--since", "01/02/2027"},
		"not an RFC 7638":           {"log", "--key", "k1"},
		"standard input is empty":   {"policy", "apply", "-"},
		"exists and was left alone": {"envelope", "keygen", "issuer.jwk"},
		"unauthenticated":           {"--token", "wrong", "token", "list"},
	} {
		if r := u.run(2, args...).says(words); r.out != "" {
			t.Errorf("%q wrote %q to standard output", args, r.out)
		}
	}
	u.piping(u.read("policy.yaml")).run(2, "envelope", "verify", "--policy", "-", "--recipient", shop, "-").says("only one FILE")
	u.run(0, "provenance", "m").says("UNKNOWN")
	u.node.Kill()
	u.run(2, "--timeout", "100ms", "consume", "--recipient", "keys", "--ttl", "1m", "k").says("may have taken effect")
}

func TestHelpVersionAndCompletionNeedNoLedger(t *testing.T) {
	u := offline(t)
	u.run(0).says("Usage: ledgerctl", "audit verify")
	u.run(0, "--version").says("ledgerctl ")
	for line, want := range map[string]string{
		"audit ex": "export", "log --fo": "--follow", "lineage --format me": "mermaid",
		"log --kind = re": "refused", "log --kind=re": "--kind=refused", "envelope sign --profile =": "jws agent-guild",
	} {
		got := u.bash(`eval "$(ledgerctl completion bash)"; COMP_WORDS=(ledgerctl ` + line + `)
			COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ledgerctl; echo "${COMPREPLY[@]}"`).out
		if got = strings.TrimSpace(got); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
}
