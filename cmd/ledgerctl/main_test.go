package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

const (
	shop     = "https://shop.test/a2a"
	issuerID = "https://issuer.test"
	patience = time.Minute
)

var binDir string

func TestMain(m *testing.M) {
	binDir = must(os.MkdirTemp("", "ledgerctl-test"))
	defer os.RemoveAll(binDir)
	must(localcluster.Build(binDir, "cmd/ledgerctl"))
	must(localcluster.Build(binDir, "cmd/ledgerd"))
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

// A user runs the built ledgerctl in a folder of their own.
type user struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
	node  *localcluster.Node
}

// offline has issuer.jwk and policy.yaml, and neither a ledger nor a token.
func offline(t *testing.T) user {
	t.Parallel()
	u := user{t: t, dir: t.TempDir(), env: []string{"PATH=" + binDir + ":" + os.Getenv("PATH")}}
	u.write("policy.yaml", u.run(0, "envelope", "keygen", "--issuer", issuerID, "issuer.jwk").out+fmt.Sprintf(`receivers:
  - {recipient: %q, profile: jws, issuers: [%q], purposes: [pay]}
  - {recipient: keys, profile: external}
`, shop, issuerID))
	return u
}

// admin also has a ledger of one node, with that policy.
func admin(t *testing.T) user {
	u := offline(t)
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{Binary: filepath.Join(binDir, "ledgerd"), Dir: t.TempDir(), Nodes: 1})
	ok(t, err)
	t.Cleanup(cluster.Close)
	u.node = cluster.Nodes[0]
	u = u.with("LEDGER_ADDR="+u.node.URL(), "LEDGER_TOKEN="+cluster.AdminToken)
	u.run(0, "policy", "apply", "policy.yaml")
	return u
}

func (u user) with(variables ...string) user {
	u.env = slices.Concat(u.env, variables)
	return u
}

func (u user) piping(text string) user {
	u.stdin = text
	return u
}

func (u user) write(name, text string) {
	ok(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
}

func (u user) read(name string) string { return string(must(os.ReadFile(filepath.Join(u.dir, name)))) }

func (u user) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// result is what a command wrote to standard output and standard error.
type result struct {
	t        *testing.T
	out, err string
}

func (u user) run(wantExit int, args ...string) result {
	u.t.Helper()
	return u.runProgram(wantExit, filepath.Join(binDir, "ledgerctl"), args...)
}

func (u user) runProgram(wantExit int, program string, args ...string) result {
	u.t.Helper()
	var out, errs strings.Builder
	cmd := u.command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(u.stdin), &out, &errs
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantExit {
		u.t.Fatalf("%q: %v, want exit %d:\n%s%s", args, err, wantExit, &out, &errs)
	}
	return result{u.t, out.String(), errs.String()}
}

func (u user) bash(script string) result {
	u.t.Helper()
	if _, err := exec.LookPath("bash"); err != nil && os.Getenv("LEDGER_TEST_REQUIRE_ALL") == "" {
		u.t.Skip("install bash to run this test")
	}
	return u.runProgram(0, "bash", "-euo", "pipefail", "-c", script)
}

func (r result) says(words ...string) result {
	r.t.Helper()
	for _, word := range words {
		if !strings.Contains(r.out+r.err, word) {
			r.t.Errorf("want %q in:\n%s%s", word, r.out, r.err)
		}
	}
	return r
}

func (r result) lacks(words ...string) result {
	r.t.Helper()
	for _, word := range words {
		if strings.Contains(r.out+r.err, word) {
			r.t.Errorf("want no %q in:\n%s%s", word, r.out, r.err)
		}
	}
	return r
}

// alone is the output of a command that prints one word and nothing else.
func (r result) alone() string {
	r.t.Helper()
	words := strings.Fields(r.out)
	if len(words) != 1 || r.out != words[0]+"\n" {
		r.t.Fatalf("want one word, got %q", r.out)
	}
	return words[0]
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	ok(r.t, json.Unmarshal([]byte(r.out), &value))
	return value
}

func message(id string) string {
	return fmt.Sprintf(`{"messageId":%s,"role":"ROLE_USER","parts":[{"text":"pay the café"}]}`, must(json.Marshal(id)))
}

var signArgs = []string{"envelope", "sign", "--key", "issuer.jwk", "--issuer", issuerID, "--caller", "agent://buyer", "--recipient", shop, "--purpose", "pay"}

func (u user) sign(id string, flags ...string) string {
	u.t.Helper()
	return u.piping(message(id)).run(0, slices.Concat(signArgs, flags, []string{"-"})...).out
}

func (u user) authorize(wantExit int, signed string, flags ...string) result {
	u.t.Helper()
	return u.piping(signed).run(wantExit, append([]string{"authorize", "--recipient", shop, "-"}, flags...)...)
}

func (u user) record(id string, flags ...string) result {
	u.t.Helper()
	return u.run(0, append([]string{"record", "--agent", "agent://" + id, id}, flags...)...)
}

// A session is a ledgerctl that runs on a terminal.
type session struct {
	t        *testing.T
	cmd      *exec.Cmd
	terminal *os.File
	closed   chan struct{}

	mu     sync.Mutex
	screen bytes.Buffer
}

func (u user) onTerminal(args ...string) *session {
	s := &session{t: u.t, cmd: u.command(filepath.Join(binDir, "ledgerctl"), args...), closed: make(chan struct{})}
	s.terminal = must(pty.Start(s.cmd))
	u.t.Cleanup(func() { s.terminal.Close() })
	go func() {
		defer close(s.closed)
		_, _ = io.Copy(s, s.terminal) // Linux ends a terminal with an error
	}()
	return s
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.Write(p)
}

func (s *session) shown() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.screen.String()
}

func (s *session) await(words string) {
	s.t.Helper()
	for start := time.Now(); !strings.Contains(s.shown(), words); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			s.t.Fatalf("want %q in:\n%s", words, s.shown())
		}
	}
}

func (s *session) press(keys string) { must(s.terminal.WriteString(keys)) }

func (s *session) end(wantExit int) result {
	s.t.Helper()
	err := s.cmd.Wait()
	<-s.closed
	if s.cmd.ProcessState.ExitCode() != wantExit {
		s.t.Fatalf("%q: %v, want exit %d:\n%s", s.cmd.Args, err, wantExit, s.shown())
	}
	return result{t: s.t, out: s.shown()}
}
