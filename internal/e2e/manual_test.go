package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// page is the shell blocks of a page of the manual, by the heading that they are under.
type page struct {
	t      *testing.T
	blocks map[string][]string
	ran    map[string]bool
	// dir is where they run, and holds the stand-ins that they find on PATH.
	dir string
	env []string
}

func readPage(t *testing.T, name string) *page {
	for _, program := range []string{"bash", "curl"} {
		if _, err := exec.LookPath(program); err != nil || runtime.GOOS != "linux" {
			t.Skip("the manual's commands need Linux and ", program)
		}
	}
	p := &page{t: t, blocks: map[string][]string{}, ran: map[string]bool{}, dir: t.TempDir()}
	for section := range strings.SplitSeq(string(must(os.ReadFile("../../docs/"+name))), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
			p.blocks[heading] = append(p.blocks[heading], match[1])
		}
	}
	p.env = []string{"PATH=" + p.dir + ":" + filepath.Dir(ledgerctl()) + ":" + os.Getenv("PATH")}
	return p
}

func (p *page) command(ctx context.Context, script string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = p.dir, slices.Concat(p.env, env), localcluster.ChildAttributes(), time.Second
	return cmd
}

func (p *page) sh(script string, env ...string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	out, err := p.command(ctx, script, env...).CombinedOutput()
	if err != nil {
		p.t.Fatalf("%s\n%v:\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (p *page) run(heading string, block int, env ...string) string {
	p.t.Helper()
	p.ran[p.blocks[heading][block]] = true
	return p.sh(p.blocks[heading][block], env...)
}

func (p *page) says(out string, words ...string) {
	p.t.Helper()
	for _, word := range words {
		if !strings.Contains(out, word) {
			p.t.Fatalf("want %q in:\n%s", word, out)
		}
	}
}

func (p *page) write(name, text string) {
	ok(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o700))
}

func TestTheFirstLedgerOfTheInstallGuide(t *testing.T) {
	p, api := readPage(t, "install.md"), must(localcluster.FreeAddress())
	// bash replaces itself with the last command, so ending it ends the node.
	node := p.command(t.Context(), p.blocks["A first ledger"][0], "LEDGERD_LISTEN="+api, "LEDGERD_RAFT=127.0.0.1:0")
	ok(t, node.Start())
	defer func() { _, _ = node.Process.Kill(), node.Wait() }()
	p.sh("until curl -fs http://" + api + "/readyz; do sleep 0.1; done")
	p.says(p.run("A first ledger", 1, "LEDGER_ADDR=http://"+api), "authorized", "replayed", "refused, as it should be", "agent://buyer")
}
