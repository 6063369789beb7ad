package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/replay-ledger/ledgerd/fsm"
	"github.com/replay-ledger/ledgerd/internal/pki"
	"github.com/replay-ledger/ledgerd/ledger/internal/peer"
	"github.com/replay-ledger/ledgerd/ledger/internal/raftlog"
)

const (
	joinCallTimeout = 3 * submitTimeout
	joinPatience    = 30 * time.Second
	maxJoinBytes    = 16 << 10
)

// A join is one JSON request and one answer.
type joinRequest struct {
	Secret  string     `json:"secret"`
	Member  fsm.Member `json:"member"`
	Version uint32     `json:"version"`
}

type joinAnswer struct {
	CA    pki.Stored `json:"ca"`
	Error string     `json:"error,omitempty"`
	// Final says that asking again would not help.
	Final bool `json:"final,omitempty"`
}

// Join makes cfg.Dir the folder of a new member, which Start then runs. It does nothing to a folder
// that has joined already.
func Join(ctx context.Context, cfg Config, inviteText string) error {
	if _, err := loadIdentity(cfg.Dir); !errors.Is(err, ErrNoLedger) {
		return nil
	}
	invite, err := parseInvite(inviteText)
	if err != nil {
		return err
	}
	id, err := beginJoin(cfg.Dir)
	if err != nil {
		return err
	}
	request := joinRequest{invite.Secret, fsm.Member{ID: id, RaftAddress: cfg.RaftAddress, APIAddress: cfg.APIAddress}, fsm.Version}
	answer, err := askToJoin(ctx, invite, request)
	if err != nil {
		return fmt.Errorf("joining: %w", err)
	}
	if answer.Final {
		return errors.Join(fmt.Errorf("joining: %s", answer.Error), emptyFolder(cfg.Dir))
	}
	log, err := raftlog.Create(cfg.Dir)
	if err != nil {
		return err
	}
	machine, err := fsm.Create(offline(cfg.Dir))
	if err = errors.Join(err, log.Close()); err != nil {
		return err
	}
	if err := machine.Close(); err != nil {
		return err
	}
	return saveIdentity(cfg.Dir, id, answer.CA)
}

// beginJoin returns the node's id. A join that was interrupted goes on under the same id, so it
// needs no second use of the invite. That node has never run, so it has no vote to forget.
func beginJoin(dir string) (string, error) {
	id, err := os.ReadFile(filepath.Join(dir, joiningFile))
	if err == nil {
		err = emptyFolder(dir, joiningFile)
	} else {
		id, err = []byte(newNodeID()), claimFolder(dir)
	}
	if err != nil {
		return "", err
	}
	return string(id), writeFile(dir, joiningFile, id)
}

// endJoin must come before the node first runs: from then on, its id may never start afresh.
func endJoin(dir string) error {
	if err := os.RemoveAll(filepath.Join(dir, joiningFile)); err != nil {
		return err
	}
	return syncPath(dir)
}

func askToJoin(ctx context.Context, i invite, request joinRequest) (joinAnswer, error) {
	dialer := peer.Dialer{CA: pki.Fingerprint(i.CA)}
	for deadline := time.Now().Add(joinPatience); ; {
		var errs []error
		for _, address := range i.Peers {
			answer, err := askPeerToJoin(ctx, dialer, address, request)
			if err == nil {
				return answer, nil
			}
			errs = append(errs, err)
		}
		if time.Now().After(deadline) {
			return joinAnswer{}, errors.Join(errs...)
		}
		slog.Warn("no member has let this node in yet", "error", errors.Join(errs...))
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return joinAnswer{}, ctx.Err()
		}
	}
}

func askPeerToJoin(ctx context.Context, dialer peer.Dialer, address string, request joinRequest) (answer joinAnswer, err error) {
	conn, err := dialer.Dial(ctx, peer.Join, "", address)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	err = errors.Join(conn.SetDeadline(time.Now().Add(joinCallTimeout)), json.NewEncoder(conn).Encode(request))
	if err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err == nil && answer.Error != "" && !answer.Final {
		err = errors.New(answer.Error)
	}
	return answer, err
}

func (n *Node) serveJoin(conn net.Conn, _ string) {
	var request joinRequest
	if conn.SetDeadline(time.Now().Add(joinCallTimeout)) != nil ||
		json.NewDecoder(io.LimitReader(conn, maxJoinBytes)).Decode(&request) != nil {
		return
	}
	answer := joinAnswer{CA: n.identity.CA}
	if result, err := n.admit(request); err != nil {
		answer = joinAnswer{Error: err.Error()}
	} else if result.Code != fsm.Done {
		answer = joinAnswer{Error: result.Detail, Final: true}
	}
	// A node that misses the answer asks again.
	_ = json.NewEncoder(conn).Encode(answer)
	signal(n.pollNow)
}

func (n *Node) admit(request joinRequest) (fsm.Result, error) {
	join := &fsm.Join{Member: request.Member, Invite: fsm.HashSecret(request.Secret), Version: request.Version}
	if err := n.Barrier(n.ctx); err != nil {
		return fsm.Result{}, err
	}
	// Nothing that a stranger sends reaches the Raft log.
	if result := n.machine.Admin().CheckJoin(join, n.reading.Load().now()); result.Code != fsm.Done {
		return result, nil
	}
	// A used invite serves only to finish an interrupted join, and Raft has a node only once it has
	// run. Ids are no secret, so the invite would otherwise yield the CA's key until it expired.
	if _, hasRun := n.configuration().find(request.Member.ID); hasRun {
		return fsm.Result{Code: fsm.Invalid, Detail: fmt.Sprintf("node %s has run already, so its invite is used up; "+
			"make another with ledgerctl cluster invite", request.Member.ID)}, nil
	}
	if IsLoopback(request.Member.RaftAddress) != IsLoopback(n.cfg.RaftAddress) {
		return fsm.Result{Code: fsm.Invalid, Detail: fmt.Sprintf("the new node advertises %s and the cluster %s, and only one of these "+
			"is on loopback; set --raft or --advertise-raft to addresses that reach each other", request.Member.RaftAddress, n.cfg.RaftAddress)}, nil
	}
	return n.Change(n.ctx, fsm.AnyRevision, fsm.Change{Join: join})
}

// IsLoopback reports whether a host and port can be reached only from the same machine.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
