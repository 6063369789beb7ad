package main

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// An agent is an a2a-go executor that answers text with text. Nothing in this file knows of the ledger.
type agent func(ctx context.Context, text string) (string, error)

func (a agent) Execute(ctx context.Context, exec *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if answer, err := a(ctx, textOf(exec.Message)); err != nil {
			yield(nil, err)
		} else {
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart(answer)), nil)
		}
	}
}

func (agent) Cancel(context.Context, *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) { yield(nil, a2a.ErrTaskNotCancelable) }
}

func jsonRPC(executor a2asrv.AgentExecutor) http.Handler {
	return a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(executor))
}

// serve starts a server with a card, which build may add to.
func serve(build func(*a2a.AgentCard) http.Handler) *httptest.Server {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	card := &a2a.AgentCard{SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(server.URL+"/a2a", a2a.TransportProtocolJSONRPC)}}
	mux.Handle("/a2a", build(card))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(card))
	return server
}

func ask(ctx context.Context, to *a2aclient.Client, text string) (*a2a.Message, error) {
	result, err := to.SendMessage(ctx, &a2a.SendMessageRequest{Message: a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))})
	if answer, ok := result.(*a2a.Message); ok || err != nil {
		return answer, err
	}
	return nil, fmt.Errorf("the answer is a %T, and not a message", result)
}

func textOf(m *a2a.Message) (text string) {
	for _, part := range m.Parts {
		text += part.Text()
	}
	return text
}
