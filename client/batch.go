package client

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/fold"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

const (
	attemptBytes = 16
	// callOverheadBytes covers a call's framing, times and attempt id.
	callOverheadBytes = 128
)

// How each method's calls are folded.
var (
	// Most of the cost of Consume is for each request, so one large batch beats two small ones.
	consumeFolding = fold.Limits{InFlight: 1, BacklogInFlight: 4, GroupItems: limit.BatchCalls}
	// With small batches, some are being verified while others commit.
	authorizeFolding = fold.Limits{InFlight: 2, BacklogInFlight: 8, GroupItems: 128}
	// A second batch lets calls pass one that waits for labels to spread.
	recordFolding = fold.Limits{InFlight: 2, GroupItems: limit.BatchCalls}
)

// batcher folds concurrent calls of one method into batches.
type batcher[Req, Resp any] struct {
	queue   *fold.Queue[*call[Req, Resp]]
	timeout time.Duration
	send    sendFunc[Req, Resp]
}

// sendFunc gives each call its attempt id, sends the batch, and returns a result for each.
type sendFunc[Req, Resp any] func(ctx context.Context, calls []*Req, attempts attempts) ([]result[Resp], error)

type result[Resp any] interface {
	GetResponse() *Resp
	GetError() *ledgerv1.CallError
}

type attempts []byte

func (a attempts) of(i int) []byte { return a[i*attemptBytes:][:attemptBytes] }

type call[Req, Resp any] struct {
	ctx    context.Context
	req    *Req
	queued time.Time

	done chan struct{}
	// left is done once the caller has its answer, or has given up.
	left sync.WaitGroup
	resp *Resp
	err  error
}

func newBatcher[Req, Resp any](timeout time.Duration, folding fold.Limits, send sendFunc[Req, Resp]) *batcher[Req, Resp] {
	b := &batcher[Req, Resp]{timeout: timeout, send: send}
	folding.GroupBytes, folding.WaitingBytes = 1<<20, 256<<20
	b.queue = fold.New(folding, b.run)
	return b
}

// do takes over req. It must be one that can be marshalled, or it would fail its whole batch.
func (b *batcher[Req, Resp]) do(ctx context.Context, req *Req, sizeBytes int) (*Resp, error) {
	if sizeBytes += callOverheadBytes; sizeBytes > limit.BatchBytes {
		return nil, rpc.Error(connect.CodeResourceExhausted, &limit.Error{What: "the call", Max: limit.BatchBytes, Unit: "bytes"})
	}
	c := &call[Req, Resp]{ctx: ctx, req: req, queued: time.Now(), done: make(chan struct{})}
	c.left.Add(1)
	defer c.left.Done()
	if err := b.queue.Add(c, sizeBytes); err != nil {
		return nil, rpc.Error(connect.CodeUnavailable, err)
	}
	select {
	case <-c.done:
		return c.resp, c.err
	case <-ctx.Done():
		return nil, gaveUp(ctx)
	}
}

// checkLists keeps a call with too long a list out of a batch. The ledger measures lists before it
// decodes a request, so it would refuse the other calls too.
func checkLists(what string, lengths ...int) error {
	if slices.Max(lengths) > limit.BatchCalls {
		return rpc.Error(connect.CodeResourceExhausted, &limit.Error{What: what, Max: limit.BatchCalls, Unit: "items"})
	}
	return nil
}

func gaveUp(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return rpc.Error(connect.CodeDeadlineExceeded, ctx.Err())
	}
	return rpc.Error(connect.CodeCanceled, ctx.Err())
}

func (b *batcher[Req, Resp]) run(group []*call[Req, Resp]) {
	live, reqs, now := group[:0], make([]*Req, 0, len(group)), time.Now()
	for _, c := range group {
		switch {
		case c.ctx.Err() != nil: // nothing is spent for a caller that has gone
		case now.Sub(c.queued) > b.timeout:
			c.finish(nil, connect.Errorf(connect.CodeUnavailable, "the ledger has not answered earlier calls for %s", b.timeout))
		default:
			live, reqs = append(live, c), append(reqs, c.req)
		}
	}
	if len(live) == 0 {
		return
	}
	ids := make(attempts, len(live)*attemptBytes)
	rand.Read(ids)
	ctx := context.WithValue(context.Background(), retryUntil{}, live[len(live)-1].queued.Add(b.timeout))
	results, err := b.send(ctx, reqs, ids)
	if err == nil && len(results) != len(live) {
		err = connect.Errorf(connect.CodeInternal, "the ledger gave %d results for %d calls", len(results), len(live))
	}
	for i, c := range live {
		if err != nil {
			c.finish(nil, err)
		} else {
			c.finish(unwrap(results[i]))
		}
	}
	// Callers that call again at once should make the next batch. Yielding is not enough for that: an idle
	// processor would resume this goroutine before it took any of theirs. They wake mostly in order.
	for _, c := range slices.Backward(live) {
		c.left.Wait()
	}
}

func (c *call[Req, Resp]) finish(resp *Resp, err error) {
	c.resp, c.err = resp, err
	close(c.done)
}

func unwrap[Resp any](r result[Resp]) (*Resp, error) {
	if resp := r.GetResponse(); resp != nil {
		return resp, nil
	}
	code := connect.CodeUnknown
	_ = code.UnmarshalText([]byte(r.GetError().GetCode())) // a code that is not known stays unknown
	return nil, connect.NewError(code, r.GetError().GetMessage())
}

func asResults[Resp any, R result[Resp]](list []R) []result[Resp] {
	results := make([]result[Resp], len(list))
	for i, r := range list {
		results[i] = r
	}
	return results
}
