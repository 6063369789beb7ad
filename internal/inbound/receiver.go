package inbound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/derivation"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

// briefWait is how long a request waits for the ledger when it can go on without an answer.
const briefWait = time.Second

// Config describes a receiver. Package client/a2a explains each member.
type Config struct {
	Ledger       *client.Client
	Recipient    string
	Purpose      string
	RefuseLabels []string
	OpenPaths    []string
	Required     bool
	Observe      bool
	Logger       *slog.Logger
	// RecallTasks is for a caller that cannot see the agent's tasks. Verdicts then have their labels too.
	RecallTasks bool
	// NoPush refuses every call that asks for push notifications.
	NoPush bool
	// Offer, if set, returns what the agent's card says, or nil if that is not known.
	Offer func() *Offer
}

// Receiver judges the calls to one recipient.
type Receiver struct {
	config Config
	policy atomic.Pointer[ledgerv1.GetPolicyResponse]
	asked  atomic.Pointer[time.Time] // for the policy

	mu     sync.Mutex
	counts map[string]uint64
}

// New checks the configuration against the recipient's policy.
func New(ctx context.Context, config Config) (*Receiver, error) {
	if config.Ledger == nil {
		return nil, errors.New("a receiver needs a ledger client")
	}
	for _, label := range config.RefuseLabels {
		if err := taint.CheckName(label); err != nil {
			return nil, err
		}
	}
	for _, path := range config.OpenPaths {
		if !strings.HasPrefix(path, "/") {
			return nil, fmt.Errorf("the open path %q must start with a slash", path)
		}
	}
	config.Logger = cmp.Or(config.Logger, slog.Default()).With("recipient", config.Recipient)
	r := &Receiver{config: config, counts: map[string]uint64{}}
	r.asked.Store(new(time.Now()))
	if err := r.fetchPolicy(ctx); err != nil {
		return nil, fmt.Errorf("reading the policy of %q: %w", config.Recipient, err)
	}
	switch policy := r.policy.Load(); {
	case policy.Profile == string(envelope.External):
		return nil, fmt.Errorf("%q has the external profile, so the ledger cannot verify its envelopes", config.Recipient)
	case config.Purpose != "" && !slices.Contains(policy.Purposes, config.Purpose):
		return nil, fmt.Errorf("the policy of %q has the purposes %q, and not %q", config.Recipient, policy.Purposes, config.Purpose)
	}
	return r, nil
}

// Verdict is what is known of a message that was let through. Package client/a2a explains it.
type Verdict struct {
	Authorized                                         bool
	Outcome, Reason                                    string
	MessageID, Caller, Issuer, Purpose, IdempotencyKey string
	Position                                           uint64
	Labels                                             []string
	Incomplete, Ambiguous                              bool
}

// Decision is what becomes of a call.
type Decision struct {
	// Refusal is nil if the call may pass.
	Refusal *Refusal
	// Verdict is set for a Send that may pass.
	Verdict *Verdict
	// Echo holds the extension headers of the answer, in the spellings that the request used.
	Echo map[string][]string

	envelopeURI string
}

// SetEcho adds the echo to the header of an answer. Only the receiver speaks for the envelope's
// extension, so an agent's own echo of it is removed.
func (d Decision) SetEcho(header http.Header) {
	for name, uris := range listExtensions(header.Values) {
		header.Del(name)
		for _, uri := range uris {
			if uri != d.envelopeURI && !slices.Contains(d.Echo[name], uri) {
				header.Add(name, uri)
			}
		}
	}
	for name, uris := range d.Echo {
		for _, uri := range uris {
			header.Add(name, uri)
		}
	}
}

// Judge decides a call, and spends the envelope of a Send that it authorizes.
func (r *Receiver) Judge(ctx context.Context, c *Call) (d Decision) {
	d.envelopeURI = r.policy.Load().ExtensionUri
	refusal := c.problem
	if refusal == nil && r.config.NoPush && (c.push || c.Kind == ConfigurePush) {
		refusal = unsupported(noPush, "push notifications are off, since they would leave without labels")
	}
	if c.Kind == Send {
		d.Verdict = &Verdict{MessageID: c.Message.ID, Labels: c.Message.labels.Sorted(), Incomplete: true}
		var activated string
		if refusal == nil {
			activated, refusal = r.authorize(ctx, c, d.Verdict)
		}
		if r.config.Observe && !d.Verdict.Authorized {
			activated = "" // a sender takes the echo to mean that its envelope was checked
			r.observe(ctx, c, d.Verdict, refusal)
		}
		d.Echo = c.echo(activated, taint.ExtensionURI)
	}
	if refusal != nil {
		if d.Refusal = r.enforce(ctx, c, refusal); d.Refusal != nil {
			d.Verdict = nil
		}
	}
	return d
}

func (r *Receiver) authorize(ctx context.Context, c *Call, v *Verdict) (activated string, refusal *Refusal) {
	if refusal := r.precheck(c, v); refusal != nil {
		return "", refusal
	}
	if ctx.Err() != nil {
		return "", Outage("cancelled", "the sender gave up")
	}
	// Once the ledger has been asked, the envelope may be spent, so the answer must be heard and
	// acted on even if the sender has gone.
	patient := context.WithoutCancel(ctx)
	if r.config.Observe {
		var cancel context.CancelFunc
		patient, cancel = context.WithTimeout(patient, briefWait)
		defer cancel()
	}
	answer, err := r.config.Ledger.Authorize(patient, client.Request{
		Recipient: r.config.Recipient, Message: c.Message.text, Extensions: c.Extensions(), Purpose: r.config.Purpose,
	})
	if refused, ok := errors.AsType[*client.Refusal](err); ok {
		refusal := rejection(string(refused.Outcome), string(refused.Reason), refused.Detail)
		if refused.Reason == envelope.Replayed {
			refusal.spentAt(refused.Answer.GetPosition(), refused.Answer.IdempotencyKey)
		}
		return refused.Answer.ActivatedExtension, refusal
	} else if err != nil {
		return "", r.LedgerOutage(ctx, err)
	}
	*v = Verdict{
		Authorized: true, Outcome: answer.Outcome, MessageID: answer.MessageId,
		Caller: answer.Caller, Issuer: answer.Issuer, Purpose: answer.Purpose,
		IdempotencyKey: answer.IdempotencyKey, Position: answer.GetPosition(),
		Labels: answer.Labels, Incomplete: answer.Incomplete, Ambiguous: answer.Ambiguous,
	}
	r.count(answer.Outcome)
	if refusal = r.recallTasks(ctx, &c.Message, v); refusal == nil {
		refusal = r.checkLabels(v, v.Incomplete)
	}
	return answer.ActivatedExtension, refusal
}

// precheck finds the refusals that need not cost the sender its envelope. Observe mode skips them:
// the message will run, so its envelope must be spent.
func (r *Receiver) precheck(c *Call, v *Verdict) *Refusal {
	if r.config.Observe {
		return nil
	}
	if r.config.Offer != nil {
		if offer := r.config.Offer(); offer != nil {
			if refusal := offer.check(c, r.policy.Load().ExtensionUri); refusal != nil {
				return refusal
			}
		}
	}
	return r.checkLabels(v, false)
}

func (r *Receiver) checkLabels(v *Verdict, incomplete bool) *Refusal {
	if len(r.config.RefuseLabels) == 0 {
		return nil
	}
	found := derivation.Tainted(v.Labels, incomplete, r.config.RefuseLabels)
	if len(found) == 0 {
		return nil
	}
	refusal := rejection(LabelRefused, "tainted", "this agent does not accept a message labelled "+strings.Join(found, ", "))
	return refusal.After(v)
}

// recallTasks adds to a verdict the labels of the tasks that its message continues or points to.
// That writes a record, so it comes after the envelope has been checked.
func (r *Receiver) recallTasks(ctx context.Context, m *Message, v *Verdict) *Refusal {
	tasks := m.tasks()
	if len(tasks) == 0 || !r.config.RecallTasks && len(r.config.RefuseLabels) == 0 {
		return nil
	}
	turn := r.NewTurn()
	turn.Add(v.Labels, v.Incomplete)
	if err := turn.Recall(context.WithoutCancel(ctx), tasks...); err != nil {
		return r.LedgerOutage(ctx, err).After(v)
	}
	v.Labels, v.Incomplete = turn.Labels()
	return nil
}

// observe fills in the verdict of a message that runs without authorization.
func (r *Receiver) observe(ctx context.Context, c *Call, v *Verdict, refusal *Refusal) {
	v.Outcome, v.Reason = refusal.Outcome, refusal.Reason
	if refusal.Outcome == Unavailable || limit.Name("messageId", c.Message.ID) != nil {
		return
	}
	turn := r.NewTurn()
	if turn.TakeIn(ctx, derivation.Input{Subject: derivation.Subject{MessageID: c.Message.ID}, Labels: v.Labels}) == nil {
		v.Labels, v.Incomplete = turn.Labels()
		r.recallTasks(ctx, &c.Message, v) //nolint:errcheck // observe mode forgives the ledger
	}
}

// Note counts and logs a failure that no mode can overlook, and returns it.
func (r *Receiver) Note(ctx context.Context, c *Call, failure *Refusal) *Refusal {
	r.report(ctx, slog.LevelWarn, "failed", c, failure)
	return failure
}

func (r *Receiver) report(ctx context.Context, level slog.Level, what string, c *Call, refusal *Refusal) {
	r.count(strings.TrimSuffix(refusal.Outcome+"/"+refusal.Reason, "/"))
	r.config.Logger.Log(ctx, level, what, "outcome", refusal.Outcome, "reason", refusal.Reason, "detail", refusal.Detail,
		"messageId", c.Message.ID[:min(len(c.Message.ID), limit.NameBytes)])
}

// enforce counts and logs a refusal. It returns it ready to send, or nil in observe mode.
func (r *Receiver) enforce(ctx context.Context, c *Call, refusal *Refusal) *Refusal {
	if r.config.Observe {
		r.report(ctx, slog.LevelWarn, "would refuse", c, refusal)
		return nil
	}
	r.report(ctx, slog.LevelInfo, "refused", c, refusal)
	if refusal.Outcome != Unavailable {
		policy := r.freshPolicy(ctx)
		refusal.set("extension", policy.ExtensionUri)
		refusal.set("acquisition", policy.AcquisitionUrl)
	}
	return refusal
}

// LedgerOutage logs why the ledger gave no answer, and tells the sender only that it may try again.
// That covers a revoked token and a removed policy too: neither is the sender's fault.
func (r *Receiver) LedgerOutage(ctx context.Context, err error) *Refusal {
	r.config.Logger.ErrorContext(ctx, "the ledger gave no answer", "error", err)
	// Size and depth were checked here, so the only limit that is left is the receiver's capacity.
	if connect.CodeOf(err) == connect.CodeResourceExhausted {
		return Outage("full", "the receiver's replay store is full; send the same request again later")
	}
	return Outage("ledger", "the receiver cannot use its ledger; send the same request again later")
}

func (c *Call) echo(uris ...string) map[string][]string {
	echo := map[string][]string{}
	for name, requested := range c.activated {
		for _, uri := range uris {
			if slices.Contains(requested, uri) {
				echo[name] = append(echo[name], uri)
			}
		}
	}
	return echo
}

// NewTurn starts tracking what the receiver derives from one call.
func (r *Receiver) NewTurn() *derivation.Turn {
	recorder := derivation.Recorder{Ledger: r.config.Ledger, Agent: r.config.Recipient}
	if r.config.Observe {
		recorder.Patience = briefWait
		recorder.Forgive = func(err error) { r.config.Logger.Warn("cannot record a derivation", "error", err) }
	}
	return recorder.NewTurn()
}

// Logger is the receiver's log.
func (r *Receiver) Logger() *slog.Logger { return r.config.Logger }

// Observing reports whether the receiver is in observe mode.
func (r *Receiver) Observing() bool { return r.config.Observe }

func (r *Receiver) count(what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[what]++
}

// Counts returns how many calls were authorized, and how many got each "outcome/reason".
func (r *Receiver) Counts() map[string]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}

type verdictKey struct{}

// WithVerdict returns a context that carries a verdict, which may be filled in later.
func WithVerdict(ctx context.Context, v *Verdict) context.Context {
	return context.WithValue(ctx, verdictKey{}, v)
}

// VerdictFrom returns the context's verdict, or nil.
func VerdictFrom(ctx context.Context) *Verdict {
	if v, _ := ctx.Value(verdictKey{}).(*Verdict); v != nil && v.Outcome != "" {
		return v
	}
	return nil
}
