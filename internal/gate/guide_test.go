package gate_test

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	it "github.com/replay-ledger/ledgerd/internal/inbound/inboundtest"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func get[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// The guide's four blocks set up, start the agent, start the gate and send. Each line that prints
// ends in a comment, whose quoted words must be in what it prints.
func TestTheGuideProtectsAPythonAgent(t *testing.T) {
	for _, program := range []string{"bash", "curl", "python3"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("LEDGER_TEST_REQUIRE_ALL") == "1" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip("install ", program, " to run docs/gate.md")
		}
	}
	dir, ledger := t.TempDir(), ledgertest.New(t)
	get(localcluster.Build(dir, "cmd/ledgerd"))
	get(localcluster.Build(dir, "cmd/ledgerctl"))
	it.Must(t, os.Symlink(get(filepath.Abs("../../examples")), filepath.Join(dir, "examples")))
	agent, front := get(localcluster.FreeAddress()), get(localcluster.FreeAddress())
	_, port, _ := strings.Cut(agent, ":")
	guide := strings.NewReplacer("9000", port, "127.0.0.1:8080", front).Replace(string(get(os.ReadFile("../../docs/gate.md"))))
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(guide, -1)
	if len(blocks) != 4 {
		t.Fatalf("the guide has %d blocks", len(blocks))
	}
	shell := func(script string) (*exec.Cmd, *bytes.Buffer) {
		cmd, output := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script), new(bytes.Buffer)
		cmd.Env = append(os.Environ(), "PATH="+dir+":"+os.Getenv("PATH"), "LEDGER_ADDR="+ledger.URL, "LEDGER_TOKEN="+ledger.AdminToken, "no_proxy=*")
		cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, output, output, localcluster.ChildAttributes()
		return cmd, output
	}
	run := func(script string) string {
		cmd, output := shell(script)
		if err := cmd.Run(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return output.String()
	}
	start := func(script, address string) (stop func() (string, error)) {
		cmd, output := shell("exec " + script)
		it.Must(t, cmd.Start())
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		for ; len(ended) == 0; time.Sleep(10 * time.Millisecond) {
			if conn, err := net.Dial("tcp", address); err == nil {
				conn.Close()
				return func() (string, error) {
					it.Must(t, cmd.Process.Signal(syscall.SIGTERM))
					err := <-ended
					return output.String(), err
				}
			}
		}
		t.Fatalf("%s ended: %s", script, output)
		return nil
	}

	run(blocks[0][1])
	stopAgent, stopGate := start(blocks[1][1], agent), start(blocks[2][1], front)
	printed := strings.FieldsFunc(run(blocks[3][1]), func(r rune) bool { return r == '\n' })
	comments := regexp.MustCompile(" # (.*)").FindAllString(blocks[3][1], -1)
	if len(printed) != len(comments) {
		t.Fatalf("the guide expects %q, and got %q", comments, printed)
	}
	for i, comment := range comments {
		for _, quoted := range regexp.MustCompile(`"[^"]+"`).FindAllString(comment, -1) {
			if !strings.Contains(printed[i], quoted) {
				t.Errorf("no %s in %s", quoted, printed[i])
			}
		}
	}
	if log, _ := stopAgent(); strings.Count(log, "POST /a2a") != 2 {
		t.Errorf("the agent should have had two messages:\n%s", log)
	}
	if log, err := stopGate(); err != nil || !strings.Contains(log, "authorized=2 envelope_rejected/replayed=1 label_refused/tainted=1") {
		t.Errorf("the gate ended with %v:\n%s", err, log)
	}
}
