package main

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/alecthomas/kong"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
	"github.com/replay-ledger/ledgerd/internal/cmdline"
	"github.com/replay-ledger/ledgerd/internal/render"
)

// rangeFlags choose a part of the log. Both ends are included.
type rangeFlags struct {
	Since cmdline.Time `placeholder:"TIME" help:"From this time: 2027-01-15T12:00:00Z, 2027-01-15, or a while ago such as 7d."`
	Until cmdline.Time `placeholder:"TIME" help:"Through this time, or the end of this day."`
	From  *uint64      `placeholder:"N" help:"From this position."`
	To    *uint64      `placeholder:"N" help:"Through this position."`
}

// thumbprint is checked, since a key's kid in its place would match nothing and look like good news.
type thumbprint string

// Decode takes the next word even if it begins with a hyphen, as one thumbprint in 64 does.
func (t *thumbprint) Decode(ctx *kong.DecodeContext) error {
	word, _ := ctx.Scan.Pop().Value.(string)
	if sum, err := base64.RawURLEncoding.DecodeString(word); err != nil || len(sum) != sha256.Size {
		return fmt.Errorf("%q is not an RFC 7638 thumbprint, which has 43 characters; provenance shows it after \"key\"", word)
	}
	*t = thumbprint(word)
	return nil
}

type logCommand struct {
	rangeFlags
	Recipient string     `placeholder:"ID" help:"Only those for this receiver, or stated by this agent."`
	Caller    string     `placeholder:"ID" help:"Only those of this caller."`
	Issuer    string     `placeholder:"ID" help:"Only those that this issuer signed."`
	Key       thumbprint `placeholder:"THUMBPRINT" help:"Only those that this key signed."`
	Principal string     `placeholder:"NAME" help:"Only those that this token wrote."`
	Kind      string     `placeholder:"KIND" complete:"authorized,refused,derived,flagged,admin" help:"Only authorized, refused, derived, flagged or admin."`
	Label     string     `placeholder:"LABEL" complete:"untrusted-external,pii,secret" help:"Only those that declare this label."`
	Follow    bool       `short:"f" help:"Go on with new records, through elections and outages."`
}

func (c *logCommand) Run(ctx context.Context, ledger *client.Client, out *output) error {
	req := &ledgerv1.ListRecordsRequest{
		FromPosition: c.From, ToPosition: c.To, FromTime: c.Since.Start(), ToTime: c.Until.End(),
		Recipient: c.Recipient, Caller: c.Caller, Issuer: c.Issuer, KeyThumbprint: string(c.Key),
		Principal: c.Principal, Kind: c.Kind, Label: c.Label, Follow: c.Follow, PageSize: recordPage,
	}
	if c.Follow {
		var stop context.CancelFunc
		ctx, stop = interruptible(ctx)
		defer stop()
	}
	// Only two pages are ever live, so by default the collector would run several times for each.
	debug.SetGCPercent(400)
	coming := fetchPage(ctx, ledger, req)
	for found := 0; ; {
		page, err := coming()
		if page == nil {
			return err
		}
		if req.PageToken = page.NextPageToken; req.PageToken != "" {
			coming = fetchPage(ctx, ledger, req)
		}
		for _, r := range page.Records {
			if err := out.answer(r, func() { fmt.Fprintln(out, render.Record(r)) }); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		found += len(page.Records)
		if req.PageToken == "" {
			if found == 0 && !out.JSON {
				note("None of the log's %s matches.", render.Count(page.LogSize, "record"))
			}
			return nil
		}
	}
}

// fetchPage starts nextPage, so that the node reads one page while another is being printed.
func fetchPage(ctx context.Context, ledger *client.Client, req *ledgerv1.ListRecordsRequest) (wait func() (*ledgerv1.ListRecordsResponse, error)) {
	var page *ledgerv1.ListRecordsResponse
	done := make(chan error, 1)
	go func() {
		var err error
		page, err = nextPage(ctx, ledger, req)
		done <- err
	}()
	return func() (*ledgerv1.ListRecordsResponse, error) {
		err := <-done
		return page, err
	}
}

const outagePause = 500 * time.Millisecond

// nextPage waits out an outage when following, and returns no page and no error when it is stopped.
// A page token means the same on every node, so asking again skips and repeats nothing.
func nextPage(ctx context.Context, ledger *client.Client, req *ledgerv1.ListRecordsRequest) (*ledgerv1.ListRecordsResponse, error) {
	for try := 0; ctx.Err() == nil; try++ {
		page, err := ledger.Ledger().ListRecords(ctx, req)
		// A node that is stopping cancels the calls that wait on it.
		outage := client.Unavailable(err) || connect.CodeOf(err) == connect.CodeCanceled
		switch {
		case ctx.Err() != nil:
			continue
		case err == nil && try > 0:
			note("The ledger is back.")
			return page, nil
		case !req.Follow || !outage:
			return page, err
		case try == 0:
			note("Waiting for the ledger: %v", err)
		}
		time.Sleep(outagePause)
	}
	return nil, nil
}
