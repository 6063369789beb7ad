package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Node is one ledgerd process, which may be stopped and started again. Its exported members are
// read at each start.
type Node struct {
	Binary, Dir string
	// API and Raft are the hosts and ports on which it listens.
	API, Raft string
	// Args and Env are added to those of "ledgerd serve".
	Args, Env []string

	mu      sync.Mutex
	process *process
}

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// URL is the address of the node's API.
func (n *Node) URL() string { return "http://" + n.API }

// Start starts the process, and does not wait for it to be ready.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("the node in %s is running already", n.Dir)
	}
	log, err := os.OpenFile(n.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.Binary, append([]string{"serve", "--data", n.Dir, "--listen", n.API, "--raft", n.Raft}, n.Args...)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, ChildAttributes()
	for _, variable := range os.Environ() {
		// Settings meant for the user's own node must not reach these.
		if !strings.HasPrefix(variable, "LEDGERD_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, n.Env...)
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.exited)
	}()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.process = p
	return nil
}

func (n *Node) last() *process {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process
}

// Running reports whether the process has been started and has not exited.
func (n *Node) Running() bool {
	p := n.last()
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// PID is the id of the process that was started last.
func (n *Node) PID() int { return n.last().cmd.Process.Pid }

// Signal sends a signal to the process, if it is running.
func (n *Node) Signal(signal os.Signal) {
	if p := n.last(); p != nil {
		_ = p.cmd.Process.Signal(signal) // it fails only if the process has exited
	}
}

// Wait waits for the process to exit, and returns how it did.
func (n *Node) Wait(ctx context.Context) error {
	p := n.last()
	if p == nil {
		return nil
	}
	select {
	case <-p.exited:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Kill is kill -9.
func (n *Node) Kill() {
	n.Signal(syscall.SIGKILL)
	_ = n.Wait(context.Background())
}

// Stop stops the node gracefully.
func (n *Node) Stop(ctx context.Context) error {
	n.Signal(syscall.SIGTERM)
	return n.Wait(ctx)
}

func (n *Node) logPath() string { return n.Dir + ".log" }

// Log is all that the node has printed, over all its starts.
func (n *Node) Log() string {
	text, _ := os.ReadFile(n.logPath())
	return string(text)
}

// WaitReady waits until /readyz says so, and fails at once if the process exits.
func (n *Node) WaitReady(ctx context.Context) error {
	var notReady error
	err := await(ctx, func() error {
		if _, notReady = n.probe(ctx); !n.Running() {
			notReady = errors.New("it has exited")
			return nil
		}
		return notReady
	})
	if err == nil {
		err = notReady
	}
	if err != nil {
		log := n.Log()
		return fmt.Errorf("the node in %s is not ready: %w; its log ends:\n%s", n.Dir, err, log[max(0, len(log)-2000):])
	}
	return nil
}

var prober = &http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *Node) probe(ctx context.Context) (leads bool, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/readyz", nil)
	if err != nil {
		return false, err
	}
	resp, err := prober.Do(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(resp.Body)
		return false, errors.New(strings.TrimSpace(string(why)))
	}
	return resp.Header.Get("Ledger-Leader") != "", nil
}

// patience bounds every wait, whatever the context allows.
const patience = 2 * time.Minute

func await(ctx context.Context, condition func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := condition()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
