// Package gate is a reverse proxy that makes a receiver of an A2A agent in any language. Package
// inbound judges each request. The gate passes the verdict on in headers, labels and records what
// the agent answers, and adds the extensions to its card. It imports no A2A SDK.
package gate

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/inbound"
)

// The gate's bounds.
const (
	// callsInFlight and heldBytes bound all calls together. Past either, a new call is told to try again.
	callsInFlight = 4096
	heldBytes     = 256 << 20
	// replyBytes bounds a reply, or one event of a stream.
	replyBytes  = 32 << 20
	headerBytes = 64 << 10

	defaultUpstreamTimeout = 10 * time.Minute
	// senderTimeout is how long a sender may take over its request, or over one piece of the answer.
	senderTimeout = time.Minute
	headerTimeout = 10 * time.Second
	drainTimeout  = 20 * time.Second
)

// Config describes a gate. docs/gate.md explains each member under the name of its flag.
type Config struct {
	Ledger    *client.Client
	Recipient string
	Upstream  string

	RefuseLabels []string
	Purpose      string
	OpenPaths    []string
	AllowPush    bool
	Required     bool
	Observe      bool

	PublicURL       string
	UpstreamTimeout time.Duration
	Logger          *slog.Logger
}

// Gate is the http.Handler in front of one agent.
type Gate struct {
	config   Config
	receiver *inbound.Receiver
	log      *slog.Logger
	proxyLog *log.Logger
	upstream *upstream
	public   *url.URL // or nil
	offer    atomic.Pointer[inbound.Offer]
	memory   *memory

	calls, held atomic.Int64
}

// New reads the recipient's policy and returns its gate, which keeps itself up to date until ctx
// ends. The agent need not be up yet.
func New(ctx context.Context, config Config) (*Gate, error) {
	config.UpstreamTimeout = cmp.Or(config.UpstreamTimeout, defaultUpstreamTimeout)
	if config.UpstreamTimeout < 0 {
		return nil, fmt.Errorf("the upstream timeout is %s, and must be positive", config.UpstreamTimeout)
	}
	origin, err := parseURL("the upstream", config.Upstream)
	if err != nil {
		return nil, err
	}
	if origin.Path != "" {
		return nil, fmt.Errorf("the upstream %q has a path; give %s://%s alone, since requests keep their own", config.Upstream, origin.Scheme, origin.Host)
	}
	g := &Gate{config: config, upstream: newUpstream(origin), memory: newMemory()}
	if config.PublicURL != "" {
		if g.public, err = parseURL("the public URL", config.PublicURL); err != nil {
			return nil, err
		}
	}
	g.receiver, err = inbound.New(ctx, inbound.Config{
		Ledger: config.Ledger, Recipient: config.Recipient, Purpose: config.Purpose,
		RefuseLabels: config.RefuseLabels, OpenPaths: config.OpenPaths, Required: config.Required,
		Observe: config.Observe, Logger: config.Logger, RecallTasks: true, NoPush: g.noPush(), Offer: g.offer.Load,
	})
	if err != nil {
		return nil, err
	}
	g.log = g.receiver.Logger()
	g.proxyLog = slog.NewLogLogger(g.log.Handler(), slog.LevelDebug)
	go g.watchOffer(ctx, g.fetchOffer(ctx))
	go g.upstream.closeIdle(ctx)
	return g, nil
}

func (g *Gate) noPush() bool { return !g.config.AllowPush && !g.config.Observe }

func parseURL(what, text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case err == nil && u.User != nil:
		return nil, fmt.Errorf("%s may not hold a user name or password", what)
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "":
		return nil, fmt.Errorf("%s %q is not a URL like http://127.0.0.1:9000", what, text)
	}
	return u, nil
}

// Counts returns how many messages were "authorized", and how many calls got each "outcome/reason".
func (g *Gate) Counts() map[string]uint64 { return g.receiver.Counts() }

func (g *Gate) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	defer g.calls.Add(-1)
	body := &meter{ReadCloser: req.Body, held: &g.held, refused: g.calls.Add(1) > callsInFlight}
	defer body.release()
	out := pacedWriter{w, http.NewResponseController(w)}
	defer out.extend() // for the end of a stream that has been quiet
	req, call := g.read(out, req, body)
	if body.refused {
		call.Refuse(out, g.receiver.Note(req.Context(), call, inbound.Outage("busy", "the gate is at its limit; send the same request again later")))
		return
	}
	x := &exchange{Gate: g, call: call, req: req}
	defer x.finish()
	if refusal := x.admit(); refusal != nil {
		x.refuse(out, refusal)
		return
	}
	x.forward(out)
}

// read classifies a request, within the bounds on its time and memory.
func (g *Gate) read(w pacedWriter, req *http.Request, body *meter) (*http.Request, *inbound.Call) {
	if req.Body == http.NoBody {
		return g.receiver.Read(req)
	}
	// The server clears this deadline when the body ends, so it does not cut a long answer short.
	_ = w.control.SetReadDeadline(time.Now().Add(senderTimeout))
	metered := *req
	metered.Body = body
	return g.receiver.Read(&metered)
}
