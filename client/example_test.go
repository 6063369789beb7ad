package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/replay-ledger/ledgerd/client"
)

func ExampleClient_Authorize() {
	var (
		ctx         context.Context
		wireMessage []byte
		headerLines []string
	)
	ledger, err := client.New(client.FromEnv())
	if err != nil {
		log.Fatal(err)
	}
	defer ledger.Close()

	answer, err := ledger.Authorize(ctx, client.Request{Recipient: "https://orders.example/a2a", Message: wireMessage, Extensions: headerLines})
	if refusal, ok := errors.AsType[*client.Refusal](err); ok {
		fmt.Println("refused:", refusal.Reason)
	} else if err != nil {
		fmt.Println("no verdict; the sender may try again:", err)
	} else {
		fmt.Println("act once, for", answer.Caller, "with", answer.IdempotencyKey)
	}
}
