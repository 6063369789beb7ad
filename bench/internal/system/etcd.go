package system

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/replay-ledger/ledgerd/bench/internal/work"
)

type etcd struct {
	Processes
	leader string
	lease  clientv3.LeaseID
}

// Etcd builds etcd from its Go module.
func Etcd(ctx context.Context) (Start, error) {
	binary, err := Build(ctx, ".", "go.etcd.io/etcd/server/v3", "etcd")
	return func(ctx context.Context, dir string) (System, error) {
		e := new(etcd)
		return started(e, e.start(ctx, binary, dir))
	}, err
}

func (e *etcd) start(ctx context.Context, binary, dir string) error {
	addresses, err := freeAddresses(2 * replicas)
	if err != nil {
		return err
	}
	apis, peers := addresses[:replicas], addresses[replicas:]
	var members []string
	for i, peer := range peers {
		members = append(members, fmt.Sprintf("etcd%d=http://%s", i, peer))
	}
	for i, api := range apis {
		name := fmt.Sprint("etcd", i)
		cmd := exec.Command(binary, "--name", name, "--data-dir", filepath.Join(dir, name),
			"--listen-client-urls", "http://"+api, "--advertise-client-urls", "http://"+api,
			"--listen-peer-urls", "http://"+peers[i], "--initial-advertise-peer-urls", "http://"+peers[i],
			"--initial-cluster", strings.Join(members, ","),
			"--quota-backend-bytes", fmt.Sprint(8<<30), "--snapshot-count", "100000", "--log-level", "error",
			"--warning-apply-duration", "10s", "--warning-unary-request-duration", "10s")
		cmd.Env = append(os.Environ(), goPeerEnv)
		if err := e.Launch(cmd, filepath.Join(dir, name+".log")); err != nil {
			return err
		}
	}
	return e.Await(ctx, func(ctx context.Context) error { return e.findLeader(ctx, apis) })
}

// findLeader also grants the lease that all keys share.
func (e *etcd) findLeader(ctx context.Context, apis []string) error {
	c, err := dialEtcd(apis...)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, api := range apis {
		status, err := c.Status(ctx, api)
		if err != nil {
			return err
		}
		if status.Leader == status.Header.MemberId {
			e.leader = api
		}
	}
	if e.leader == "" {
		return errors.New("etcd has no leader")
	}
	lease, err := c.Grant(ctx, int64(work.Lifetime.Seconds()))
	if err == nil {
		e.lease = lease.ID
	}
	return err
}

func dialEtcd(endpoints ...string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: endpoints, Logger: zap.NewNop()})
}

func (e *etcd) Connect(context.Context, int) (Store, error) {
	c, err := dialEtcd(e.leader)
	return Store{
		Close: func() { c.Close() },
		PutOnce: func(ctx context.Context, key string, value []byte) (bool, error) {
			resp, err := c.Txn(ctx).
				If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).
				Then(clientv3.OpPut(key, string(value), clientv3.WithLease(e.lease))).Commit()
			return err == nil && resp.Succeeded, err
		},
	}, err
}

func (e *etcd) ConnectJSON() Store {
	const txn = `{"compare":[{"key":"%[1]s","target":"CREATE","result":"EQUAL","createRevision":"0"}],` +
		`"success":[{"requestPut":{"key":"%[1]s","lease":"%[2]d"}}]}`
	h, url := NewHTTP(""), "http://"+e.leader+"/v3/kv/txn"
	return Store{Close: h.Close, PutOnce: func(ctx context.Context, key string, _ []byte) (bool, error) {
		var answer struct{ Succeeded bool }
		err := h.post(ctx, url, fmt.Appendf(nil, txn, base64.StdEncoding.EncodeToString([]byte(key)), e.lease), &answer)
		return answer.Succeeded, err
	}}
}
