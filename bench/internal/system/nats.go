package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

const natsConfig = `server_name: %q
listen: %q
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: %q, routes: [nats://%s], compression: off }
`

const (
	natsBucket = "spent"
	// natsKeyInFlight refuses a key whose first write is still being replicated.
	natsKeyInFlight jetstream.ErrorCode = 10164
)

type natsCluster struct {
	Processes
	leader string
}

// NATS builds nats-server from its Go module.
func NATS(ctx context.Context) (Start, error) {
	binary, err := Build(ctx, ".", "github.com/nats-io/nats-server/v2", "nats-server")
	return func(ctx context.Context, dir string) (System, error) {
		n := new(natsCluster)
		return started(n, n.start(ctx, binary, dir))
	}, err
}

func (n *natsCluster) start(ctx context.Context, binary, dir string) error {
	addresses, err := freeAddresses(2 * replicas)
	if err != nil {
		return err
	}
	apis, routes := addresses[:replicas], addresses[replicas:]
	var names []string
	for i, api := range apis {
		names = append(names, fmt.Sprint("nats", i))
		base := filepath.Join(dir, names[i])
		config := fmt.Appendf(nil, natsConfig, names[i], api, base, routes[i], strings.Join(routes, ", nats://"))
		if err := os.WriteFile(base+".conf", config, 0o600); err != nil {
			return err
		}
		cmd := exec.Command(binary, "--config", base+".conf")
		cmd.Env = append(os.Environ(), goPeerEnv)
		if err := n.Launch(cmd, base+".log"); err != nil {
			return err
		}
	}
	return n.Await(ctx, func(ctx context.Context) error {
		leader, err := createBucket(ctx, apis[0])
		if err == nil {
			n.leader = apis[slices.Index(names, leader)]
		}
		return err
	})
}

// createBucket returns the name of the server that leads the bucket, once its replicas are current.
func createBucket(ctx context.Context, api string) (leader string, err error) {
	js, err := dialNATS(api)
	if err != nil {
		return "", err
	}
	defer js.Conn().Close()
	// A cluster that is still electing does not answer at all.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	config := jetstream.KeyValueConfig{Bucket: natsBucket, Replicas: replicas, Storage: jetstream.FileStorage, History: 1, TTL: work.Lifetime}
	if _, err := js.CreateKeyValue(ctx, config); err != nil {
		return "", err
	}
	stream, err := js.Stream(ctx, "KV_"+natsBucket)
	if err != nil {
		return "", err
	}
	cluster := stream.CachedInfo().Cluster
	if cluster.Leader == "" || slices.ContainsFunc(cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
		return "", errors.New("the bucket's replicas are not ready")
	}
	return cluster.Leader, nil
}

func dialNATS(api string) (jetstream.JetStream, error) {
	conn, err := nats.Connect(api, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return jetstream.New(conn, jetstream.WithDefaultTimeout(30*time.Second))
}

func (n *natsCluster) Connect(ctx context.Context, _ int) (Store, error) {
	js, err := dialNATS(n.leader)
	if err != nil {
		return Store{}, err
	}
	bucket, err := js.KeyValue(ctx, natsBucket)
	if err != nil {
		js.Conn().Close()
		return Store{}, err
	}
	return Store{Close: js.Conn().Close, PutOnce: func(ctx context.Context, key string, value []byte) (bool, error) {
		_, err := bucket.Create(ctx, key, value)
		if api, ok := errors.AsType[*jetstream.APIError](err); ok && api.ErrorCode == natsKeyInFlight || errors.Is(err, jetstream.ErrKeyExists) {
			return false, nil
		}
		return err == nil, err
	}}, nil
}
