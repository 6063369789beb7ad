package report

import (
	"strings"
	"testing"
)

func TestATargetIsJudgedAgainstTheFastestReplicatedPeer(t *testing.T) {
	row := func(system string, rate, p99 float64) Measured {
		return Measured{System: system, Workload: Consume, Callers: 512, Clients: 1, OpsPerSec: rate, P99Ms: p99}
	}
	var out strings.Builder
	Targets(&out, []Measured{row(Ledgerd, 90, 5), row(Etcd, 10, 1), row("nats", 30, 10), row("valkey", 500, 1)})
	const want = "work figure against times better target " +
		"consume, 512 callers rate nats 3.00 4 missed " +
		"consume, 512 callers p99 nats 2.00 1 met"
	if got := strings.Join(strings.Fields(out.String()), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
