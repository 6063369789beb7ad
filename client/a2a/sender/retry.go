package sender

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

const (
	firstPause = 100 * time.Millisecond
	// longestPause also caps a receiver's Retry-After.
	longestPause = 10 * time.Second
)

// transport starts a delivery for each message, and repeats it through outages.
type transport struct {
	a2aclient.Transport
	attempts int
}

func (t *transport) SendMessage(ctx context.Context, params a2aclient.ServiceParams, req *a2a.SendMessageRequest) (result a2a.SendMessageResult, err error) {
	err = t.deliver(ctx, func(ctx context.Context) (err error) {
		result, err = t.Transport.SendMessage(ctx, params, req)
		return err
	})
	return result, err
}

// SendStreamingMessage is repeated only until its first event: a binding reports no outage after that.
func (t *transport) SendStreamingMessage(ctx context.Context, params a2aclient.ServiceParams, req *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		err := t.deliver(ctx, func(ctx context.Context) error {
			for event, err := range t.Transport.SendStreamingMessage(ctx, params, req) {
				if err != nil || !yield(event, nil) {
					return err
				}
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

func (t *transport) deliver(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, deliveryKey{}, new(delivery)))
	defer cancel()
	pause := firstPause
	for made := 1; ; made++ {
		err := attempt(ctx)
		down, again := errors.AsType[*outage](err)
		if !again || made >= t.attempts {
			return err
		}
		select {
		case <-time.After(min(max(down.retryAfter, pause)+rand.N(pause/2), longestPause)):
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}
