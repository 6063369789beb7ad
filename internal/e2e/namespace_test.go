package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// network is three hosts and a switch, each a network namespace. Nothing links it to the machine.
type network struct {
	t      *testing.T
	prefix string
	// hosts is what each of them sees as /etc/hosts.
	hosts string
}

func (n *network) ip(format string, args ...any) {
	n.t.Helper()
	if out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil {
		n.t.Fatalf("ip "+format+": %s", append(args, out)...)
	}
}

func newNetwork(t *testing.T) *network {
	n := &network{t: t, prefix: fmt.Sprint("ledgerd", os.Getpid(), "-"), hosts: filepath.Join(t.TempDir(), "hosts")}
	for i := range 4 {
		name := fmt.Sprint(n.prefix, i)
		if out, err := exec.Command("ip", "netns", "add", name).CombinedOutput(); err != nil {
			t.Skipf("this needs root and iproute2: %v: %s", err, out)
		}
		t.Cleanup(func() { n.ip("netns delete %s", name) })
	}
	n.ip("-n %s0 link add switch up type bridge", n.prefix)
	for i := 1; i <= 3; i++ {
		n.ip("-n %s0 link add port%d up master switch type veth peer name eth0 netns %[1]s%[2]d", n.prefix, i)
		n.ip("-n %s%d link set eth0 up", n.prefix, i)
		n.ip("-n %s%d link set lo up", n.prefix, i)
	}
	return n
}

// number gives every host a new address, and points its name there.
func (n *network) number(subnet string) {
	var hosts strings.Builder
	for i := 1; i <= 3; i++ {
		n.ip("-n %s%d address flush dev eth0", n.prefix, i)
		n.ip("-n %s%d address add %s.%[2]d/24 dev eth0", n.prefix, i, subnet)
		fmt.Fprintf(&hosts, "%s.%d ledger-%[2]d\n", subnet, i)
	}
	ok(n.t, os.WriteFile(n.hosts, []byte(hosts.String()), 0o600))
}

// on returns a command that runs on a host. "ip netns exec" gives it mounts of its own.
func (n *network) on(host int, args ...string) *exec.Cmd {
	cmd := exec.Command("ip", append([]string{"netns", "exec", fmt.Sprint(n.prefix, host),
		"sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, n.hosts}, args...)...)
	cmd.SysProcAttr = localcluster.ChildAttributes()
	return cmd
}

func TestAClusterFormsByHostNameOverTLSAndSurvivesNewAddresses(t *testing.T) {
	net, dir := newNetwork(t), t.TempDir()
	net.number("192.0.2")
	data := func(host int) string { return filepath.Join(dir, fmt.Sprint(host)) }
	nodes := map[int]*exec.Cmd{}
	serve := func(host int, more ...string) {
		name := fmt.Sprint("ledger-", host)
		nodes[host] = net.on(host, append([]string{ledgerd, "serve", "--data", data(host), "--listen", ":7420", "--raft", ":7421",
			"--advertise-api", name + ":7420", "--advertise-raft", name + ":7421"}, more...)...)
		nodes[host].Stderr = t.Output()
		ok(t, nodes[host].Start())
	}
	killAll := func() {
		for _, node := range nodes {
			_, _ = node.Process.Kill(), node.Wait()
		}
	}
	t.Cleanup(killAll)
	// ctl runs ledgerctl on the first host against another, until it says what is wanted.
	ctl := func(to int, want string, args ...string) (out string) {
		t.Helper()
		eventually(t, func() error {
			cmd := net.on(1, append([]string{ledgerctl(), "--addr", fmt.Sprintf("https://ledger-%d:7420", to),
				"--ca", filepath.Join(data(1), "ca.pem"), "--token-file", filepath.Join(data(1), "admin.token")}, args...)...)
			text, _ := cmd.CombinedOutput()
			if out = strings.TrimSpace(string(text)); !regexp.MustCompile(want).MatchString(out) {
				return fmt.Errorf("ledgerctl %v: want %s in %s", args, want, out)
			}
			return nil
		})
		return out
	}
	const threeVoters = `(?s)("voter": *true.*){3}"problems": *\[\]`

	run(t, 0, "", "init", "--data", data(1))
	serve(1)
	invite := ctl(1, "^ldgjoin", "cluster", "invite", "--uses", "2")
	serve(2, "--join", invite)
	serve(3, "--join", invite)
	ctl(3, threeVoters, "cluster", "status", "--json")
	policy := filepath.Join(dir, "policy.yaml")
	ok(t, os.WriteFile(policy, []byte("receivers: [{recipient: r, profile: external}]"), 0o600))
	ctl(2, "revision", "policy", "apply", "--json", policy)
	consume := func(key string) []string {
		return []string{"consume", "--json", "--recipient", "r", "--expires-at", time.Now().Add(time.Minute * 30).Format(time.RFC3339), key}
	}
	ctl(2, "consumed", consume("k")...)

	// First under the running nodes, whose connections go dead without a word, and then across a restart.
	for i, subnet := range []string{"198.51.100", "203.0.113"} {
		if i == 1 {
			killAll()
		}
		net.number(subnet)
		for host := 1; i == 1 && host <= 3; host++ {
			serve(host)
		}
		for host := 1; host <= 3; host++ {
			ctl(host, "replayed", consume("k")...)
		}
		ctl(3, "consumed", consume(subnet)...)
		ctl(3, threeVoters, "cluster", "status", "--json")
	}
}
