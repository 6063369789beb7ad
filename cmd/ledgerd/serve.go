package main

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/replay-ledger/ledgerd/internal/daemon"
	"github.com/replay-ledger/ledgerd/ledger"
)

// ballastBytes spaces out garbage collections while the heap is small. It is never touched, so it
// takes no memory itself.
const ballastBytes = 64 << 20

// heapShare is how much of a container's memory the Go heap aims to stay within. Pebble's cache and
// memtables lie outside it.
const heapShare = 0.7

type serveCommand struct {
	Data          string  `required:"" placeholder:"DIR" help:"The node's folder."`
	Listen        string  `default:"127.0.0.1:7420" help:"Where to serve the API. Off loopback it speaks TLS."`
	Raft          string  `default:"127.0.0.1:7421" help:"Where to listen for other nodes."`
	Join          *string `placeholder:"INVITE" help:"Join a cluster, if the folder is empty."`
	AdvertiseAPI  string  `name:"advertise-api" placeholder:"HOST:PORT" help:"Where clients reach this node, if not at --listen."`
	AdvertiseRaft string  `placeholder:"HOST:PORT" help:"Where other nodes reach this one, if not at --raft."`
	TLSCert       string  `name:"tls-cert" placeholder:"FILE" help:"The API's certificate, instead of one from the cluster's CA."`
	TLSKey        string  `name:"tls-key" placeholder:"FILE" help:"Its key."`

	RetainLogMiB   uint32 `name:"retain-log-mib" default:"64" help:"How much Raft log to keep. A node that is further behind gets a snapshot."`
	ReserveDiskMiB uint32 `name:"reserve-disk-mib" default:"512" help:"Refuse new calls when less disk than this is free."`
}

func (c *serveCommand) Run(ctx context.Context) error {
	ballast := make([]byte, ballastBytes)
	defer runtime.KeepAlive(ballast)
	if _, err := memlimit.Set(memlimit.WithRatio(heapShare)); err != nil {
		slog.Debug("found no memory limit", "error", err)
	}
	// An empty invite is none, so that one command line can start the first node and the others.
	invite := *cmp.Or(c.Join, new(string))
	d, err := daemon.Start(ctx, daemon.Config{
		Node: ledger.Config{
			Dir: c.Data, Halt: exit,
			RetainLogBytes: int64(c.RetainLogMiB) << 20, ReserveDiskBytes: uint64(c.ReserveDiskMiB) << 20,
		},
		Listen: c.Listen, Raft: c.Raft, AdvertiseAPI: c.AdvertiseAPI, AdvertiseRaft: c.AdvertiseRaft,
		Join: invite, TLSCert: c.TLSCert, TLSKey: c.TLSKey,
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	slog.Info("stopping", "node", d.Node.ID())
	return d.Stop()
}
