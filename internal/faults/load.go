package faults

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"
)

const (
	maxEpisodes = 256
	// Episodes start in bursts, so that calls share Raft entries as they do on a busy cluster.
	burstEvery = 100 * time.Millisecond
	// keptTickets is the size of the sample of spent tickets that are replayed later.
	keptTickets = 4096
)

// load plays episodes against a cluster, and checks each.
type load struct {
	cluster  *cluster
	receipts *receipts
	start    time.Time
	// fail ends the run.
	fail          func(error)
	losingReplies atomic.Bool

	countsMu sync.Mutex
	counts   map[string]int
	calls    int

	keptMu sync.Mutex
	kept   []spentTicket
}

type spentTicket struct {
	ticket
	ticketState
}

func (l *load) elapsed() int64 { return int64(time.Since(l.start)) }

// run starts so many episodes a second until stop is closed, and waits for them to end.
func (l *load) run(ctx context.Context, stop <-chan struct{}, seed uint64, perSecond int) {
	var episodes sync.WaitGroup
	defer episodes.Wait()
	running, bursts := make(chan struct{}, maxEpisodes), time.NewTicker(burstEvery)
	defer bursts.Stop()
	for serial := uint64(1); ; {
		select {
		case <-bursts.C:
		case <-stop:
			return
		}
		for range min(max(1, perSecond/int(time.Second/burstEvery)), maxEpisodes-len(running)) {
			serial++
			random := rand.New(rand.NewPCG(seed, serial))
			running <- struct{}{}
			episodes.Go(func() {
				l.play(ctx, random)
				<-running
			})
		}
	}
}

func (l *load) play(ctx context.Context, random *rand.Rand) {
	e := &episode{load: l, random: random}
	lifetime := []time.Duration{2 * time.Second, 30 * time.Second, 10 * time.Minute}[random.IntN(3)]
	kind, slot := random.IntN(10), random.IntN(keptTickets)
	if old, ok := l.recall(slot); ok && kind < 3 {
		l.replay(ctx, old, random)
		return
	}
	if kind < 6 {
		e.ticket = l.cluster.newMessage(lifetime)
	} else {
		e.ticket = l.cluster.newKey(lifetime)
	}
	e.playFresh(ctx)
	if err := e.check(); err != nil {
		l.fail(err)
	}
	if e.spent.winner != 0 {
		l.keep(slot, spentTicket{e.ticket, e.spent})
	}
}

func (l *load) replay(ctx context.Context, old spentTicket, random *rand.Rand) {
	e := &episode{load: l, ticket: old.ticket, random: random}
	e.playAgain(ctx, old.ticketState)
	if err := e.check(); err != nil {
		l.fail(err)
	}
}

// replayKept replays every ticket in the sample. No episode may be running.
func (l *load) replayKept(ctx context.Context, seed uint64) {
	const callers = 64
	var all sync.WaitGroup
	for first := range callers {
		all.Go(func() {
			for i := first; i < len(l.kept) && ctx.Err() == nil; i += callers {
				l.replay(ctx, l.kept[i], rand.New(rand.NewPCG(seed, uint64(i))))
			}
		})
	}
	all.Wait()
}

func (l *load) keep(slot int, t spentTicket) {
	l.keptMu.Lock()
	defer l.keptMu.Unlock()
	if len(l.kept) < keptTickets {
		l.kept = append(l.kept, t)
	} else {
		l.kept[slot] = t
	}
}

func (l *load) recall(slot int) (spentTicket, bool) {
	l.keptMu.Lock()
	defer l.keptMu.Unlock()
	if len(l.kept) == 0 {
		return spentTicket{}, false
	}
	return l.kept[slot%len(l.kept)], true
}

func (l *load) expect(position uint64, kind, messageID string) {
	if err := l.receipts.add(position, kind, messageID); err != nil {
		l.fail(err)
	}
}

// oddError judges an error other than "unavailable". A connection that breaks off has several codes,
// but always a cause, which an error that a node sent never has.
func (l *load) oddError(err error) {
	if e, ok := errors.AsType[*connect.Error](err); ok && e.Unwrap() == nil && e.Code() != connect.CodeCanceled {
		l.fail(violation("a sound call was answered with %v", err))
	}
}

func (l *load) count(op operation, err error) {
	name := "unanswered"
	if err == nil {
		switch op := op.(type) {
		case spendOp:
			if name = string(op.reason); op.won() {
				name = "won"
			}
		case noteOp:
			name = "recorded"
		case readOp:
			name = "read"
		}
	}
	l.countsMu.Lock()
	defer l.countsMu.Unlock()
	l.counts[name]++
	if err == nil {
		l.calls++
	}
}

// tally returns how many calls were answered, and how all calls ended.
func (l *load) tally() (answered int, byOutcome map[string]int) {
	l.countsMu.Lock()
	defer l.countsMu.Unlock()
	return l.calls, maps.Clone(l.counts)
}
