package faults

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/internal/faults/inject"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// node is one place in a cluster. Any goroutine may call its API; one at a time may steer it.
type node struct {
	*localcluster.Node
	// ledger and admin reach this node alone, and never try again.
	ledger ledgerv1connect.LedgerServiceClient
	admin  ledgerv1connect.AdminServiceClient

	settings inject.Settings
	paused   bool
}

func (n *node) String() string { return filepath.Base(n.Dir) }

func (n *node) connect(transport http.RoundTripper, token string) {
	caller := rpc.Dial(bearer{transport, token}, n.URL())
	n.ledger = ledgerv1connect.NewLedgerServiceClient(caller)
	n.admin = ledgerv1connect.NewAdminServiceClient(caller)
}

type bearer struct {
	transport http.RoundTripper
	token     string
}

func (b bearer) Do(req *http.Request) (*http.Response, error) {
	req.Header.Set("Authorization", "Bearer "+b.token)
	resp, err := b.transport.RoundTrip(req)
	if err == nil && rpc.NeverRead(resp) {
		resp.Body.Close()
		return nil, rpc.ErrNeverRead
	}
	return resp, err
}

func (n *node) set(ctx context.Context, change func(*inject.Settings)) error {
	return setAll(ctx, []*node{n}, change)
}

// setAll changes the nodes' settings at nearly the same moment, and waits until each node that can
// has adopted them.
func setAll(ctx context.Context, nodes []*node, change func(*inject.Settings)) error {
	for _, n := range nodes {
		change(&n.settings)
		n.settings.Serial++
		if err := n.settings.Save(n.Dir); err != nil {
			return err
		}
	}
	return await(ctx, func() error {
		for _, n := range nodes {
			if n.Running() && !n.paused && !n.settings.Adopted(n.Dir) {
				return fmt.Errorf("%s has not adopted its settings", n)
			}
		}
		return nil
	})
}

func (n *node) pause() {
	n.paused = true
	n.Signal(syscall.SIGSTOP)
}

func (n *node) resume() {
	n.paused = false
	n.Signal(syscall.SIGCONT)
}

// powerOff stops the nodes at once, and loses what they had not synced.
func powerOff(ctx context.Context, nodes ...*node) error {
	for _, n := range nodes {
		n.resume()
	}
	err := setAll(ctx, nodes, func(s *inject.Settings) { s.PowerOff = true })
	for _, n := range nodes {
		err = errors.Join(err, n.rewindEndMark())
	}
	return err
}

// rewindEndMark puts log.end back to zero, as it was made. The node raises it without a sync, and
// not through the file system that inject stands behind.
func (n *node) rewindEndMark() error {
	file, err := os.OpenFile(filepath.Join(n.Dir, "log.end"), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // it was still joining
	}
	if err != nil {
		return err
	}
	zero := make([]byte, 16)
	_, err = file.Write(binary.BigEndian.AppendUint32(zero, crc32.Checksum(zero, crc32.MakeTable(crc32.Castagnoli))))
	return errors.Join(err, file.Close())
}

// explainedExit checks that the node has stopped with an error, and with a message instead of a crash.
func (n *node) explainedExit(ctx context.Context) (message string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	exit, ok := errors.AsType[*exec.ExitError](n.Wait(ctx))
	log := n.Log()
	_, message, said := strings.Cut(log[max(0, strings.LastIndex(log, "faultnode: ")):], "faultnode: ")
	if !ok || !exit.Exited() || !said || strings.Contains(log, "\ngoroutine ") {
		return "", violation("%s should have stopped and said why: %s", n, n.lastWords())
	}
	return strings.TrimSpace(message), nil
}

func (n *node) lastWords() string {
	log := n.Log()
	return log[max(0, len(log)-1500):]
}
