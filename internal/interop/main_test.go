package interop

import (
	"errors"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

var (
	jws   = envelope.JWS.Defaults()
	jsDir = must(filepath.Abs("../../client/js"))

	// binDir holds the programs that the tests build.
	binDir string

	ledgerd   = sync.OnceValue(func() string { return must(localcluster.Build(binDir, "cmd/ledgerd")) })
	ledgerctl = sync.OnceValue(func() string { return must(localcluster.Build(binDir, "cmd/ledgerctl")) })
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	binDir = must(os.MkdirTemp("", "interop"))
	defer os.RemoveAll(binDir)
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// needNode ends the test unless the scripts of client/js can run.
func needNode(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts Node")
	}
	_, noNode := exec.LookPath("node")
	_, noModules := os.Stat(filepath.Join(jsDir, "node_modules"))
	if err := errors.Join(noNode, noModules); err != nil {
		if os.Getenv("LEDGER_TEST_REQUIRE_ALL") == "1" {
			t.Fatal(err)
		}
		t.Skip(`install Node 26 or later, and run "npm ci" in client/js`)
	}
}

// startScript runs a server of client/js/interop until the test ends, and returns its URL.
func startScript(t *testing.T, name, sdk string, args ...string) string {
	t.Helper()
	needNode(t)
	address := must(localcluster.FreeAddress())
	_, port, _ := net.SplitHostPort(address)
	serve(t, address, exec.Command("node", append([]string{filepath.Join(jsDir, "interop", name), sdk, port}, args...)...))
	return "http://" + address
}

// serve runs a program until the test ends, and waits for it to listen.
func serve(t *testing.T, address string, cmd *exec.Cmd) {
	t.Helper()
	log := must(os.Create(filepath.Join(t.TempDir(), "log")))
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, localcluster.ChildAttributes()
	ok(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // it ends by being killed
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})
	for deadline := time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return
		}
		select {
		case <-time.After(10 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		t.Fatalf("%s does not listen:\n%s", cmd, must(os.ReadFile(log.Name())))
	}
}
