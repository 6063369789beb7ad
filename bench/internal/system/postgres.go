package system

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/replay-ledger/ledgerd/bench/internal/work"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

var postgresSettings = []string{
	"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=600",
	"fsync=on", "synchronous_commit=on", "synchronous_standby_names=ANY 1 (standby1, standby2)", "hot_standby=off",
	"shared_buffers=512MB", "max_wal_size=16GB", "checkpoint_timeout=1h", "autovacuum=off", "jit=off",
}

const (
	postgresTable  = `CREATE TABLE IF NOT EXISTS spent (key text COLLATE "C" PRIMARY KEY, expires_at timestamptz NOT NULL, envelope bytea)`
	postgresInsert = `INSERT INTO spent VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`
	// nobody is the user that runs PostgreSQL for root, whom it refuses.
	nobody = 65534
)

type postgres struct {
	Processes
	binDir, dir, primary string
	connections          int
}

// Postgres finds PostgreSQL. All the clients of a run share this many connections between them.
func Postgres(connections int) (Start, error) {
	server, err := exec.LookPath("postgres")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres"); err != nil && len(debian) > 0 {
		server, err = debian[len(debian)-1], nil
	}
	if err != nil {
		return nil, &MissingError{"postgres", "apt-get install postgresql, or micromamba install -c conda-forge postgresql"}
	}
	server, err = filepath.EvalSymlinks(server)
	return func(ctx context.Context, dir string) (System, error) {
		p := &postgres{binDir: filepath.Dir(server), dir: dir, connections: connections}
		return started(p, p.start(ctx))
	}, err
}

func (p *postgres) start(ctx context.Context) error {
	addresses, err := freeAddresses(replicas)
	if err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return err
		}
	}
	p.primary = "postgres://bench@" + addresses[0] + "/postgres?sslmode=disable"
	if err := p.serve("primary", addresses[0], "initdb", "--username=bench", "--auth=trust", "--no-locale", "--encoding=UTF8"); err != nil {
		return err
	}
	if err := p.awaitStandbys(ctx, 0, "SELECT"); err != nil {
		return err
	}
	for i := 1; i < replicas; i++ {
		name := fmt.Sprint("standby", i)
		source := "--dbname=" + p.primary + "&application_name=" + name
		if err := p.serve(name, addresses[i], "pg_basebackup", source, "--write-recovery-conf", "--checkpoint=fast"); err != nil {
			return err
		}
	}
	return p.awaitStandbys(ctx, replicas-1, postgresTable)
}

// serve has a program make a data folder, and starts a server on it.
func (p *postgres) serve(name, address, maker string, makerArgs ...string) error {
	data := filepath.Join(p.dir, name)
	if out, err := p.command(maker, append(makerArgs, "--pgdata="+data)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", maker, err, out)
	}
	_, port, _ := net.SplitHostPort(address)
	args := []string{"-D", data, "-p", port}
	for _, setting := range postgresSettings {
		args = append(args, "-c", setting)
	}
	return p.Launch(p.command("postgres", args...), data+".log")
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.binDir, program), args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, cmp.Or(localcluster.ChildAttributes(), new(syscall.SysProcAttr))
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		cmd.Env = append(os.Environ(), "HOME="+p.dir)
	}
	return cmd
}

// awaitStandbys runs a statement once the primary counts this many standbys toward its quorum.
func (p *postgres) awaitStandbys(ctx context.Context, want int, statement string) error {
	return p.Await(ctx, func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, p.primary)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		var have int
		if err := conn.QueryRow(ctx, "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'quorum'").Scan(&have); err != nil {
			return err
		}
		if have != want {
			return fmt.Errorf("PostgreSQL has %d of %d synchronous standbys", have, want)
		}
		_, err = conn.Exec(ctx, statement)
		return err
	})
}

// Close asks for an immediate shutdown. A kill would leave shared memory behind.
func (p *postgres) Close() { p.stop(syscall.SIGQUIT) }

func (p *postgres) Connect(ctx context.Context, clients int) (Store, error) {
	pool, err := p.pool(ctx, max(p.connections/clients, 1))
	if err != nil {
		return Store{}, err
	}
	return Store{Close: pool.Close, PutOnce: func(ctx context.Context, key string, value []byte) (bool, error) {
		// pgx would watch a context that can be cancelled, at a cost to every call.
		tag, err := pool.Exec(context.WithoutCancel(ctx), postgresInsert, key, time.Now().Add(work.Lifetime), value)
		return tag.RowsAffected() == 1, err
	}}, nil
}

// pool opens every connection now, since each costs a fork that a short warm-up would not cover.
func (p *postgres) pool(ctx context.Context, size int) (*pgxpool.Pool, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(p.primary, "&pool_max_conns=", size))
	if err != nil {
		return nil, err
	}
	var conns []*pgxpool.Conn
	for err == nil && len(conns) < size {
		var conn *pgxpool.Conn
		if conn, err = pool.Acquire(ctx); err == nil {
			conns = append(conns, conn)
			_, err = conn.Conn().Prepare(ctx, postgresInsert, postgresInsert)
		}
	}
	for _, conn := range conns {
		conn.Release()
	}
	if err != nil {
		pool.Close()
	}
	return pool, err
}
