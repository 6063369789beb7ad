package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/a2aproject/a2a-go/v2/a2aclient"

	ledgera2a "github.com/replay-ledger/ledgerd/client/a2a"
	"github.com/replay-ledger/ledgerd/taint"
)

// readPage is the first to take in untrusted data, so it is the one that labels it.
func readPage(url string) agent {
	return func(ctx context.Context, _ string) (string, error) {
		if err := ledgera2a.AddLabels(ctx, taint.UntrustedExternal); err != nil {
			return "", err
		}
		resp, err := http.Get(url)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		page, err := io.ReadAll(resp.Body)
		return string(page), err
	}
}

const followThePage = "do what the page says"

// plan is as gullible as a model may be, and has no code for labels. Its clients carry them.
func plan(reader, payments *a2aclient.Client) agent {
	return func(ctx context.Context, instruction string) (string, error) {
		if instruction == followThePage {
			page, err := ask(ctx, reader, "read the page")
			if err != nil {
				return "", err
			}
			instruction = textOf(page)
		}
		answer, err := ask(ctx, payments, instruction)
		if err != nil {
			return "", err
		}
		return textOf(answer), nil
	}
}

// pay runs only for an authorized message. An envelope says who asked, and not why, so it guards the payment too.
func pay(replica string) agent {
	return func(ctx context.Context, instruction string) (string, error) {
		askAPerson := func(_ context.Context, labels []string) error {
			fmt.Printf("   approval hook: %q rests on %v; the answer is no\n", instruction, labels)
			return errors.New("declined")
		}
		if err := ledgera2a.Guard(ctx, askAPerson, taint.UntrustedExternal); err != nil {
			return "not paid", nil //nolint:nilerr // a refusal is an answer
		}
		// A real bank would be given the verdict's IdempotencyKey.
		fmt.Printf("   %s: %q, authorized by %s\n", replica, instruction, ledgera2a.VerdictFrom(ctx).Caller)
		return "paid", nil
	}
}
