package ledgera2a

import (
	"context"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

// Propagate is the option for a client that a tracked executor calls with its own context. Each
// message that it sends carries the executor's labels and is recorded first, and each reply becomes
// an input of the executor. Give it before any interceptor that signs. Outside an executor it does nothing.
func Propagate() a2aclient.FactoryOption { return a2aclient.WithCallInterceptors(propagator{}) }

type propagator struct{}

func (propagator) Before(ctx context.Context, req *a2aclient.Request) (context.Context, any, error) {
	send, ok := req.Payload.(*a2a.SendMessageRequest)
	turn := turnFrom(ctx)
	if !ok || send == nil || turn == nil {
		return ctx, nil, nil
	}
	d, labelled := draft{turn: turn}, *send
	labelled.Message = d.copyMessage(send.Message)
	if err := turn.Record(ctx, d.outputs...); err != nil {
		return ctx, nil, err
	}
	d.label()
	req.Payload = &labelled
	return ctx, nil, nil
}

func (propagator) After(ctx context.Context, resp *a2aclient.Response) error {
	turn := turnFrom(ctx)
	if turn == nil || resp.Err != nil {
		return nil //nolint:nilerr // the SDK hands the call's own error to the caller
	}
	switch reply := resp.Payload.(type) {
	case a2a.Event:
		return takeIn(ctx, turn, reply)
	case *a2a.ListTasksResponse:
		for _, task := range reply.Tasks {
			if task == nil {
				continue
			}
			if err := takeIn(ctx, turn, task); err != nil {
				return err
			}
		}
	}
	return nil
}
