package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// asProgram is the variable that makes the test binary run as ledgerd.
const asProgram = "RUN_AS_LEDGERD"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func TestTheCommandLineNamesItsMistakes(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	gate := []string{"gate", "--upstream", "http://127.0.0.1:9000", "--recipient", "shop"}
	serve := []string{"serve", "--data", "none", "--listen", "127.0.0.1:0", "--raft", "127.0.0.1:0"}
	for _, c := range []struct {
		variable string
		args     []string
		exit     int
		says     string
	}{
		{"", nil, 0, "Usage: ledgerd"},
		{"", []string{"completion", "words", "--", "serve", "--log-level", ""}, 0, "warn"},
		{"LEDGERD_DATA=ledger", []string{"init"}, 0, "ledger/admin.token"},
		{"", []string{"init", "--data", ""}, 2, "--data is empty"},
		{"", []string{"init", "--data", "a\xff"}, 2, "is not UTF-8"},
		{"LEDGERD_DATA=", []string{"init"}, 2, "LEDGERD_DATA is empty"},
		{"LEDGERD_DATA=", []string{"init", "--data", "ledger"}, 0, "ledger/admin.token"},
		{"LEDGERD_LISTEN=", []string{"serve", "--data", "none"}, 2, "LEDGERD_LISTEN is empty"},
		{"LEDGERD_LISTEN=", gate, 2, "LEDGERD_LISTEN is empty"},
		{"LEDGERD_LISTEN=127.0.0.1:0", append(gate, "--purpose", ""), 2, "--purpose is empty"},
		{"LEDGERD_LISTEN=127.0.0.1:0", append(gate, "--tls-cert", "", "--tls-key", ""), 2, "--tls-cert is empty"},
		{"", append(serve, "--join", ""), 2, "there is no ledger here"},
		{"LEDGERD_JOIN=", serve, 2, "there is no ledger here"},
		{"LEDGERD_JOIN=nonsense", serve, 2, "not an invite"},
	} {
		cmd := exec.CommandContext(t.Context(), program, c.args...)
		cmd.Dir, cmd.Env = t.TempDir(), append(strings.Fields(c.variable), asProgram+"=1")
		out, _ := cmd.CombinedOutput()
		if exit := cmd.ProcessState.ExitCode(); exit != c.exit || !strings.Contains(string(out), c.says) {
			t.Errorf("%s ledgerd %q exits with %d, want %d and %q:\n%s", c.variable, c.args, exit, c.exit, c.says, out)
		}
	}
}
