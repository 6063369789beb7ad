package sender_test

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"github.com/replay-ledger/ledgerd/client/a2a/issuer"
	"github.com/replay-ledger/ledgerd/client/a2a/sender"
	"github.com/replay-ledger/ledgerd/envelope"
)

func Example() {
	ctx := context.Background()
	card := must(agentcard.DefaultResolver.Resolve(ctx, "https://orders.example"))
	key := must(envelope.ParsePrivateKey(must(os.ReadFile("buyer.jwk"))))

	s := sender.Sender{Issuer: issuer.Local{Key: key, Caller: "agent://buyer"}, Purpose: "place-order"}
	client := must(a2aclient.NewFromCard(ctx, card, s.Options()...))

	message := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Two crates, please"))
	result, err := client.SendMessage(ctx, &a2a.SendMessageRequest{Message: message})
	if refusal, ok := errors.AsType[*sender.Refusal](err); ok && refusal.Reason == envelope.Replayed {
		log.Print("authorized earlier, under the key ", refusal.IdempotencyKey)
		return
	}
	log.Print(result, err)
}
