// Package client calls a ledgerd cluster.
//
// One Client serves any number of goroutines, and works best when they share it: calls that are
// made at the same time travel in one request. It finds a live node among its addresses, and tries
// again across elections with an attempt id of its own, so a lost reply is never taken for a replay.
//
// A refusal is an error. Act on a message only when Authorize or Consume returns nil.
package client

import (
	"cmp"
	"errors"
	"time"

	"connectrpc.com/connect/v2"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/api/ledger/v1/ledgerv1connect"
	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// Client is a connection to a cluster.
type Client struct {
	router *router
	ledger ledgerv1connect.LedgerServiceClient
	admin  ledgerv1connect.AdminServiceClient

	authorizes *batcher[ledgerv1.AuthorizeRequest, ledgerv1.AuthorizeResponse]
	consumes   *batcher[ledgerv1.ConsumeRequest, ledgerv1.ConsumeResponse]
	records    *batcher[ledgerv1.RecordRequest, ledgerv1.RecordResponse]
	flags      *batcher[ledgerv1.FlagRequest, ledgerv1.FlagResponse]
}

// DefaultTimeout outlasts an election several times over.
const DefaultTimeout = 10 * time.Second

// New checks the configuration and returns a client. It connects when it is first used.
func New(cfg Config) (*Client, error) {
	cfg.Timeout = cmp.Or(cfg.Timeout, DefaultTimeout)
	router, err := newRouter(cfg)
	if err != nil {
		return nil, err
	}
	// The router puts a node's address in place of this one.
	const anyNode = "http://ledger"
	caller := rpc.Dial(router, anyNode)
	c := &Client{
		router: router,
		ledger: ledgerv1connect.NewLedgerServiceClient(caller),
		admin:  ledgerv1connect.NewAdminServiceClient(caller),
	}
	c.authorizes = newBatcher(cfg.Timeout, authorizeFolding, c.sendAuthorizes)
	c.consumes = newBatcher(cfg.Timeout, consumeFolding, c.sendConsumes)
	c.records = newBatcher(cfg.Timeout, recordFolding, c.sendRecords)
	c.flags = newBatcher(cfg.Timeout, recordFolding, c.sendFlags)
	return c, nil
}

// Close closes idle connections.
func (c *Client) Close() { c.router.transport.CloseIdleConnections() }

// Ledger is the whole LedgerService, with the client's token and failover. A write that is made
// through it is sent again only if it never reached a node.
func (c *Client) Ledger() ledgerv1connect.LedgerServiceClient { return c.ledger }

// Admin is the AdminService, on the same terms as Ledger.
func (c *Client) Admin() ledgerv1connect.AdminServiceClient { return c.admin }

// Unavailable reports whether err means that the ledger reached no verdict, and might on a later
// try. The envelope may have been spent all the same.
func Unavailable(err error) bool {
	known, ok := errors.AsType[*connect.Error](err)
	return ok && (known.Code() == connect.CodeUnavailable || known.Code() == connect.CodeDeadlineExceeded)
}
