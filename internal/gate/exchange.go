package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/replay-ledger/ledgerd/internal/inbound"
	"github.com/replay-ledger/ledgerd/internal/limit"
)

// An exchange is one call on its way through the gate.
type exchange struct {
	*Gate
	call     *inbound.Call
	req      *http.Request
	conn     *http.ClientConn
	decision inbound.Decision
	// labeller is nil if the answer holds no outputs.
	labeller *labeller
	// replyHeld is what the reply adds to the gate's held bytes.
	replyHeld int64
}

// admit returns nil if the call may go to the agent.
func (x *exchange) admit() *inbound.Refusal {
	ctx := x.req.Context()
	if x.call.Spends() {
		if refusal := x.connect(ctx); refusal != nil {
			return refusal
		}
	}
	if x.decision = x.receiver.Judge(ctx, x.call); x.decision.Refusal != nil {
		return x.decision.Refusal
	}
	if x.call.Kind == inbound.ReadTasks {
		x.labeller = &labeller{receiver: x.receiver, memory: x.memory}
	}
	if v := x.decision.Verdict; v != nil {
		// The envelope is spent, so the agent gets the message even if the sender has gone.
		ctx = context.WithoutCancel(ctx)
		x.labeller = &labeller{receiver: x.receiver, memory: x.memory}
		if refusal := x.labeller.begin(ctx, x.call, v); refusal != nil {
			return refusal
		}
	}
	return x.connect(ctx)
}

// connect makes sure of a connection. The agent may close one while the ledger is being asked.
func (x *exchange) connect(ctx context.Context) *inbound.Refusal {
	if x.conn != nil && x.conn.Err() == nil {
		return nil
	}
	var err error
	if x.conn, err = x.upstream.connect(ctx); err != nil {
		x.log.ErrorContext(ctx, "cannot reach the agent", "error", err)
		return x.receiver.Note(ctx, x.call, inbound.Outage("upstream", "the gate cannot reach its agent; send the same request again later"))
	}
	return nil
}

func (x *exchange) finish() {
	x.held.Add(-x.replyHeld)
	if x.conn != nil {
		x.upstream.put(x.conn)
	}
}

func (x *exchange) refuse(w http.ResponseWriter, refusal *inbound.Refusal) {
	x.decision.SetEcho(w.Header())
	x.call.Refuse(w, refusal.After(x.decision.Verdict))
}

func (x *exchange) forward(w http.ResponseWriter) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(x.req.Context()))
	defer cancel(nil)
	followSender := sync.OnceFunc(func() { context.AfterFunc(x.req.Context(), func() { cancel(nil) }) })
	if x.call.Kind != inbound.Send {
		followSender()
	}
	timeout := x.config.UpstreamTimeout
	silence := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("the agent was silent for %s", timeout)) })
	defer silence.Stop()
	proxy := httputil.ReverseProxy{
		Transport: x.conn, Rewrite: x.rewrite, BufferPool: copyBuffers{},
		ErrorLog: x.proxyLog,
		ModifyResponse: func(resp *http.Response) error {
			silence.Stop()
			if resp.StatusCode == http.StatusSwitchingProtocols {
				return nil // only observe mode lets the offer through
			}
			resp.Body = watchedBody{resp.Body, silence, timeout}
			// A plain reply is recorded even if nobody waits for it. A stream might never end.
			if x.decision.SetEcho(resp.Header); isStream(resp) {
				followSender()
			}
			return x.amend(ctx, resp)
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { x.refuse(w, x.badReply(ctx, err)) },
	}
	proxy.ServeHTTP(w, x.req.WithContext(ctx))
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	r.SetURL(x.upstream.origin)
	r.SetXForwarded()
	r.Out.Trailer = nil
	r.Out.Header.Del("Expect")
	x.call.SplitExtensions(r.Out.Header)
	setVerdict(r.Out.Header, x.decision.Verdict)
	if x.amends() {
		// The gate needs the whole of the reply, as it is.
		for _, name := range []string{"Range", "If-Range", "If-None-Match", "If-Modified-Since"} {
			r.Out.Header.Del(name)
		}
		r.Out.Header.Set("Accept-Encoding", "identity")
	}
}

func (x *exchange) amends() bool {
	return x.labeller != nil || x.call.Kind == inbound.ReadCard || x.call.Kind == inbound.ReadExtendedCard
}

func isStream(resp *http.Response) bool {
	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return media == "text/event-stream"
}

// amend labels a reply, or edits a card. What it cannot read does not leave, except in observe mode.
func (x *exchange) amend(ctx context.Context, resp *http.Response) error {
	if !x.amends() || resp.StatusCode/100 != 2 {
		return nil
	}
	if coding := resp.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return x.unlessObserving(errors.New("the agent compressed its reply, though it was asked not to"))
	}
	declared := resp.ContentLength
	resp.ContentLength = -1
	for _, name := range []string{"Content-Length", "Etag", "Last-Modified", "Content-Digest", "Repr-Digest"} {
		resp.Header.Del(name)
	}
	if x.labeller != nil && isStream(resp) {
		resp.Body = x.newStream(ctx, resp.Body)
		return nil
	}
	whole, err := inbound.ReadUpTo(resp.Body, declared, replyBytes+1)
	x.replyHeld = int64(whole.Cap())
	x.held.Add(x.replyHeld)
	if err != nil || whole.Len() == 0 {
		return err
	}
	if whole.Len() > replyBytes {
		resp.Body = readCloser{io.MultiReader(whole, resp.Body), resp.Body}
		return x.unlessObserving(&limit.Error{What: "the reply", Max: replyBytes, Unit: "bytes"})
	}
	text, err := x.amendText(ctx, whole.Bytes())
	if err != nil {
		text = whole.Bytes()
	}
	resp.Body, resp.ContentLength = readCloser{bytes.NewReader(text), resp.Body}, int64(len(text))
	resp.Header.Set("Content-Length", strconv.Itoa(len(text)))
	return x.unlessObserving(err)
}

func (x *exchange) amendText(ctx context.Context, text []byte) ([]byte, error) {
	text = bytes.TrimPrefix(text, byteOrderMark)
	if x.labeller == nil {
		return x.amendCard(ctx, text)
	}
	r, err := readReply(text)
	if err == nil {
		err = x.labeller.label(ctx, r)
	}
	if err != nil {
		return nil, err
	}
	return r.labelled(), nil
}

func (x *exchange) unlessObserving(err error) error {
	if err != nil && x.config.Observe {
		x.log.Warn("would withhold a reply", "error", err)
		return nil
	}
	return err
}

// badReply logs why an answer is lost. The sender learns nothing of what lies behind the gate.
func (x *exchange) badReply(ctx context.Context, err error) *inbound.Refusal {
	refusal := inbound.BadReply("the agent may have acted, but the gate could not get, label or record its reply")
	if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
		return refusal // the sender has gone
	} else if cause != nil {
		err = cause
	}
	x.log.ErrorContext(ctx, "cannot pass on the agent's reply", "error", err)
	return x.receiver.Note(ctx, x.call, refusal)
}

type readCloser struct {
	io.Reader
	io.Closer
}

const copyBytes = 64 << 10

var copyPool = sync.Pool{New: func() any { return new([copyBytes]byte) }}

type copyBuffers struct{}

func (copyBuffers) Get() []byte  { return copyPool.Get().(*[copyBytes]byte)[:] }
func (copyBuffers) Put(b []byte) { copyPool.Put((*[copyBytes]byte)(b)) }
