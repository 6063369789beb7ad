// Package system builds, starts and tunes what is measured: ledgerd and its peers, as real
// processes on loopback.
package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// System is a running store that lets each key win once.
type System interface {
	// Connect returns one client of the leader. The run has this many clients in all.
	Connect(ctx context.Context, clients int) (Store, error)
	Close()
}

// JSONSystem is a System that can also be called with one plain JSON request for each key.
type JSONSystem interface {
	ConnectJSON() Store
}

// Store is one client, which any number of callers may share.
type Store struct {
	// PutOnce stores the value unless the key is there, and reports whether it did.
	PutOnce func(ctx context.Context, key string, value []byte) (won bool, err error)
	Close   func()
}

// Start starts a system that keeps its files in dir.
type Start func(ctx context.Context, dir string) (System, error)

// MissingError says that a peer is not installed.
type MissingError struct{ Program, Install string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s is not installed; install it with: %s", e.Program, e.Install)
}

// replicas is the size of every replicated peer.
const replicas = 3

// goPeerEnv trades memory for speed in the peers that are written in Go.
const goPeerEnv = "GOGC=400"

// Build compiles a main package in a module's folder, and returns the binary. Binaries are kept in
// the user's cache, so one that is up to date is not even linked again.
func Build(ctx context.Context, moduleDir, pkg, name string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "ledgerd-bench", name)
	build := exec.CommandContext(ctx, "go", "build", "-C", moduleDir, "-buildvcs=false", "-o", binary, pkg)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, which needs Go and the bench folder as the working directory: %w\n%s", name, err, out)
	}
	return binary, nil
}

// BuildOurs compiles ledgerd or ledgerctl in the root module, so that the peers' requirements
// cannot change the versions of its libraries.
func BuildOurs(ctx context.Context, name string) (string, error) {
	return Build(ctx, "..", "./cmd/"+name, name)
}

// Processes are servers that stop together.
type Processes struct {
	running []*exec.Cmd
	logs    []string
}

// Launch starts a server, with its output in the file log.
func (p *Processes) Launch(cmd *exec.Cmd, log string) error {
	out, err := os.Create(log)
	if err != nil {
		return err
	}
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = localcluster.ChildAttributes()
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.running, p.logs = append(p.running, cmd), append(p.logs, log)
	return nil
}

// Close kills the servers.
func (p *Processes) Close() { p.stop(syscall.SIGKILL) }

func (p *Processes) stop(signal os.Signal) {
	for _, cmd := range p.running {
		_ = cmd.Process.Signal(signal) // it fails only if the process has exited
	}
	for _, cmd := range p.running {
		_ = cmd.Wait() // it reports the signal
	}
	p.running = nil
}

// Await tries until ready returns nil. If it gives up, the error has the ends of the servers' logs.
func (p *Processes) Await(ctx context.Context, ready func(ctx context.Context) error) error {
	const patience, eachTry, logBytes = time.Minute, 2 * time.Second, 1000
	for start := time.Now(); ; time.Sleep(25 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, eachTry)
		err := ready(try)
		cancel()
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if time.Since(start) > patience {
			for _, log := range p.logs {
				text, _ := os.ReadFile(log)
				err = errors.Join(err, fmt.Errorf("%s ends:\n%s", filepath.Base(log), text[max(0, len(text)-logBytes):]))
			}
			return err
		}
	}
}

func freeAddresses(n int) (addresses []string, err error) {
	addresses = make([]string, n)
	for i := range addresses {
		if addresses[i], err = localcluster.FreeAddress(); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

// started returns the system, or stops what there is of it if it failed to start.
func started(s System, err error) (System, error) {
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}
