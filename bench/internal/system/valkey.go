package system

import (
	"context"
	"net"
	"os/exec"
	"path/filepath"

	"github.com/valkey-io/valkey-go"

	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

type valkeyNode struct {
	Processes
	address string
}

// Valkey finds valkey-server. It runs alone, so it does not keep the promise that the others do.
func Valkey() (Start, error) {
	binary, err := exec.LookPath("valkey-server")
	if err != nil {
		return nil, &MissingError{"valkey-server", "apt-get install valkey-server, or micromamba install -c conda-forge valkey-server"}
	}
	return func(ctx context.Context, dir string) (System, error) {
		v := new(valkeyNode)
		return started(v, v.start(ctx, binary, dir))
	}, nil
}

func (v *valkeyNode) start(ctx context.Context, binary, dir string) (err error) {
	if v.address, err = localcluster.FreeAddress(); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(v.address)
	cmd := exec.Command(binary, "--bind", host, "--port", port, "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0")
	if err := v.Launch(cmd, filepath.Join(dir, "valkey.log")); err != nil {
		return err
	}
	return v.Await(ctx, func(ctx context.Context) error {
		store, err := v.Connect(ctx, 1)
		if err == nil {
			store.Close()
		}
		return err
	})
}

func (v *valkeyNode) Connect(context.Context, int) (Store, error) {
	c, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{v.address}, ForceSingleClient: true, DisableCache: true})
	if err != nil {
		return Store{}, err
	}
	return Store{Close: c.Close, PutOnce: func(ctx context.Context, key string, value []byte) (bool, error) {
		// The client has a faster path for a context that cannot be cancelled.
		err := c.Do(context.WithoutCancel(ctx), c.B().Set().Key(key).Value(valkey.BinaryString(value)).Nx().Px(work.Lifetime).Build()).Error()
		if valkey.IsValkeyNil(err) {
			return false, nil
		}
		return err == nil, err
	}}, nil
}
