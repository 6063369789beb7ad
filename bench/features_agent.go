package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/replay-ledger/ledgerd/bench/internal/drive"
	"github.com/replay-ledger/ledgerd/bench/internal/report"
	"github.com/replay-ledger/ledgerd/bench/internal/system"
	"github.com/replay-ledger/ledgerd/bench/internal/work"
	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// agentCall is one kind of call to an agent, and the executor that answers it.
type agentCall struct {
	name   string
	bytes  int
	calls  uint64
	method string
	// events is how many the agent sends after its task, or 0 if it answers with one message.
	events  int
	execute a2asrv.AgentExecutorFunc
}

// agent times an a2a-go agent that does nothing, bare and then protected each way.
func (t tour) agent(ctx context.Context) error {
	events := int(t.Events)
	return t.withSender(ctx, nodes(3), func(ledger *system.Ledger, sender *work.Sender) error {
		for _, call := range []agentCall{
			{"1 KB message", work.MessageBytes, 1000, "SendMessage", 0, reply},
			{"1 MB message", 1e6, 30, "SendMessage", 0, reply},
			{fmt.Sprintf("stream of %d chunks", events), work.MessageBytes, 5, "SendStreamingMessage", events, streaming(events, chunk)},
			{fmt.Sprintf("stream of %d messages", events), work.MessageBytes, 5, "SendStreamingMessage", events, streaming(events, progress)},
		} {
			if err := t.threeWays(ctx, ledger, *sender, call); err != nil {
				return fmt.Errorf("%s: %w", call.name, err)
			}
		}
		return nil
	})
}

func reply(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("done")), nil)
	}
}

// chunk replaces the text of one artifact, so a stream of them has one subject to record.
func chunk(task *a2asrv.ExecutorContext) a2a.Event {
	event := a2a.NewArtifactEvent(task, a2a.NewTextPart("a few more words"))
	event.Artifact.ID = "answer"
	return event
}

// progress holds a new message, so each is a record in the ledger.
func progress(task *a2asrv.ExecutorContext) a2a.Event {
	return a2a.NewStatusUpdateEvent(task, a2a.TaskStateWorking, a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("still working")))
}

func streaming(events int, next func(*a2asrv.ExecutorContext) a2a.Event) a2asrv.AgentExecutorFunc {
	return func(_ context.Context, task *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
		return func(yield func(a2a.Event, error) bool) {
			more := yield(a2a.NewSubmittedTask(task, task.Message), nil)
			for i := 1; more && i < events; i++ {
				more = yield(next(task), nil)
			}
			if more {
				yield(a2a.NewStatusUpdateEvent(task, a2a.TaskStateCompleted, nil), nil)
			}
		}
	}
}

func (t tour) threeWays(ctx context.Context, ledger *system.Ledger, sender work.Sender, call agentCall) error {
	receiver, err := ledgera2a.NewReceiver(ctx, ledgera2a.Config{Ledger: ledger.Admin, Recipient: sender.Recipient})
	if err != nil {
		return err
	}
	bare := httptest.NewServer(a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(call.execute)))
	defer bare.Close()
	protected := httptest.NewServer(receiver.Protect(a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(receiver.Executor(call.execute)))))
	defer protected.Close()
	var gate system.Processes
	defer gate.Close()
	gated, err := startGate(ctx, &gate, ledger, sender.Recipient, bare.URL)
	if err != nil {
		return err
	}
	var bareMs float64
	for _, way := range []struct{ name, url string }{{"bare", bare.URL}, {"middleware", protected.URL}, {"gate", gated}} {
		sender.IDs, sender.Bytes = work.NewNames(), call.bytes
		result, err := call.time(ctx, &sender, way.url)
		if err != nil {
			return fmt.Errorf("%s: %w", way.name, err)
		}
		ms := report.Ms(result.Latency.Quantile(0.5))
		if way.url == bare.URL {
			bareMs = ms
		}
		t.Printer.Run(call.name+", "+way.name, result, "addedMs", ms-bareMs)
	}
	return nil
}

func startGate(ctx context.Context, gate *system.Processes, ledger *system.Ledger, recipient, upstream string) (url string, err error) {
	address, err := localcluster.FreeAddress()
	if err != nil {
		return "", err
	}
	cmd := exec.Command(ledger.First.Binary, "gate", "--listen", address, "--upstream", upstream, "--recipient", recipient, "--open-path", "/")
	cmd.Env = ledger.Env()
	if err := gate.Launch(cmd, filepath.Join(ledger.First.Dir, "..", "gate.log")); err != nil {
		return "", err
	}
	h := system.NewHTTP("")
	defer h.Close()
	url = "http://" + address
	return url, gate.Await(ctx, func(ctx context.Context) error {
		_, err := h.Do(ctx, http.MethodGet, url, nil)
		return err
	})
}

// time has a lone caller make the calls, and read each answer to its end.
func (c agentCall) time(ctx context.Context, sender *work.Sender, url string) (drive.Result, error) {
	pool := &work.Pool{Sign: func(i uint64) ([]byte, error) {
		message, err := sender.Sign(i)
		return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{"message":%s}}`, c.method, message), err
	}}
	if err := pool.Grow(ctx, c.calls); err != nil {
		return drive.Result{}, err
	}
	h := system.NewHTTP("")
	defer h.Close()
	h.Header.Set("A2A-Version", "1.0")
	h.Header["A2a-Extensions"] = sender.Request(nil).Extensions
	return drive.Closed{Callers: 1, Calls: c.calls}.Run(ctx, func(ctx context.Context, _ int, i uint64) error {
		request, err := pool.Message(i)
		if err != nil {
			return err
		}
		answer, err := h.Do(ctx, http.MethodPost, url, request)
		if results := bytes.Count(answer, []byte(`"result"`)); err == nil && results != c.events+1 {
			err = fmt.Errorf("the answer has %d results, not %d, and ends %q", results, c.events+1, answer[max(0, len(answer)-300):])
		}
		return err
	})
}
