package demo_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

var ledgerd string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "demo-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if ledgerd, err = localcluster.Build(dir, "cmd/ledgerd"); err != nil {
		panic(err)
	}
	m.Run()
}

// A run is the demo, started in the checkout as the README says.
type run struct {
	t       *testing.T
	cmd     *exec.Cmd
	temp    string
	lines   *bufio.Scanner
	printed string
}

func start(t *testing.T, flags ...string) *run {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	r := &run{t: t, cmd: exec.CommandContext(ctx, ledgerd, append([]string{"demo"}, flags...)...), temp: t.TempDir() + "/it's spaced"}
	if err := os.Mkdir(r.temp, 0o700); err != nil {
		t.Fatal(err)
	}
	r.cmd.Dir, r.cmd.Env, r.cmd.SysProcAttr = "../..", append(os.Environ(), "TMPDIR="+r.temp), &syscall.SysProcAttr{Setpgid: true}
	out, err := r.cmd.StdoutPipe()
	if err == nil {
		r.cmd.Stderr = r.cmd.Stdout
		err = r.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	r.lines = bufio.NewScanner(out)
	return r
}

func (r *run) readThrough(words string) {
	r.t.Helper()
	for r.lines.Scan() {
		if r.printed += r.lines.Text() + "\n"; strings.Contains(r.lines.Text(), words) {
			return
		}
	}
	r.t.Fatalf("the demo ended without %q:\n%s", words, r.printed)
}

// pressCtrlC signals the demo and its nodes at once, as a terminal does.
func (r *run) pressCtrlC() {
	if err := syscall.Kill(-r.cmd.Process.Pid, syscall.SIGINT); err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) readRest() {
	for r.lines.Scan() {
		r.printed += r.lines.Text() + "\n"
	}
}

func (r *run) endsLeavingNothing(wantExit int) {
	r.t.Helper()
	r.readRest()
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != wantExit {
		r.t.Errorf("%v, want exit %d:\n%s", err, wantExit, r.printed)
	}
	if syscall.Kill(-r.cmd.Process.Pid, 0) == nil {
		r.t.Error("a process of the demo is still there")
	}
	if left, err := os.ReadDir(r.temp); err != nil || len(left) > 0 {
		r.t.Errorf("the demo left %v: %v", left, err)
	}
}

func inOrder(t *testing.T, text string, wants ...string) {
	t.Helper()
	rest := text
	for _, want := range wants {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("want %q, after the words before it, in:\n%s", want, text)
		}
	}
}

func TestTheDemoTellsBothStoriesAndExits(t *testing.T) {
	r := start(t, "--exit")
	r.endsLeavingNothing(0)
	inOrder(t, r.printed, "Three nodes", "authorized", "(replayed)", "(payload_mismatch)", "is killed", "(replayed)", "provenance order-1",
		"pay-1: TAINTED", "DROPPED [untrusted-external] by agent://planner", "DECLASSIFIED [pii]", "email-9  UNKNOWN")
}

func TestThePrintedLinesWorkInAnotherFolder(t *testing.T) {
	for _, program := range []string{"sh", "curl"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("LEDGER_TEST_REQUIRE_ALL") == "" {
			t.Skipf("install %s to run this test", program)
		}
	}
	r := start(t)
	r.readThrough("Ctrl-C")
	_, invitation, _ := strings.Cut(r.printed, "\nexport ")
	lines, link, _ := strings.Cut("export "+invitation, "\n\n")
	paste := func(script string) string {
		shell := exec.CommandContext(t.Context(), "sh", "-c", script)
		shell.Dir = t.TempDir()
		out, err := shell.CombinedOutput()
		if err != nil {
			t.Errorf("%v:\n%s", err, out)
		}
		return string(out)
	}
	inOrder(t, paste("set -e\n"+lines), "leader", "DROPPED", "reason payload_mismatch", "\nauthorized\n", "order-2", `"authorized"`, "order-3")
	inOrder(t, paste(lines), "(replayed)", "order-2", `"replayed"`, "order-3")
	inOrder(t, paste("curl -fsS '"+regexp.MustCompile(`http\S+#token=\S+&message=pay-1`).FindString(link)+"'"), "console/console.js")
	r.pressCtrlC()
	r.endsLeavingNothing(0)
}

func TestCtrlCInTheMiddleLeavesNothing(t *testing.T) {
	r := start(t)
	r.readThrough("payload_mismatch")
	r.pressCtrlC()
	if r.readRest(); strings.Contains(r.printed, "Ctrl-C") {
		t.Skip("the demo reached its end before the signal did")
	}
	r.endsLeavingNothing(2)
	inOrder(t, r.printed, "interrupted")
}
