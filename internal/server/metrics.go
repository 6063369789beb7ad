package server

import (
	"net/http"
	"time"

	"connectrpc.com/connect/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/replay-ledger/ledgerd/fsm"
)

type metrics struct {
	server   *Server
	outcomes outcomeCounts
	errors   *prometheus.CounterVec
	latency  *prometheus.HistogramVec
}

func newMetrics(s *Server) *metrics {
	return &metrics{
		server: s,
		errors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "ledgerd_errors_total", Help: "Calls that ended in an error instead of an answer.",
		}, []string{"method", "code"}),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ledgerd_request_seconds", Help: "Time to answer a request that writes. A batch counts once.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 15),
		}, []string{"method"}),
	}
}

func (m *metrics) fail(method string, code connect.Code, calls int) {
	m.errors.WithLabelValues(method, code.String()).Add(float64(calls))
}

func (m *metrics) observe(method string, took time.Duration) {
	m.latency.WithLabelValues(method).Observe(took.Seconds())
}

func (m *metrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.errors, m.latency, prometheus.CollectorFunc(m.collect),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m.server.only(fsm.RoleMetrics, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
}

func (m *metrics) collect(out chan<- prometheus.Metric) {
	// labels alternates names and values.
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels ...string) {
		var names, values []string
		for i := 0; i < len(labels); i += 2 {
			names, values = append(names, labels[i]), append(values, labels[i+1])
		}
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("ledgerd_"+name, help, names, nil), kind, value, values...)
	}
	gauge := func(name, help string, value float64, labels ...string) {
		emit(prometheus.GaugeValue, name, help, value, labels...)
	}
	for key, n := range m.outcomes.all() {
		emit(prometheus.CounterValue, "outcomes_total", "Verdicts that this node has given.", float64(n),
			"recipient", key.recipient, "outcome", key.outcome, "reason", key.reason)
	}
	m.collectState(gauge)
	m.collectCluster(gauge)
}

type gaugeFunc func(name, help string, value float64, labels ...string)

func (m *metrics) collectState(gauge gaugeFunc) {
	state, admin := m.server.machine.Status(), m.server.machine.Admin()
	for _, r := range state.Receivers {
		gauge("live_keys", "Keys in the replay set.", float64(r.LiveKeys), "recipient", r.Recipient)
		gauge("capacity_keys", "The most keys that a receiver may have.", float64(r.Capacity), "recipient", r.Recipient)
	}
	gauge("records", "Records in the provenance log.", float64(state.LogSize))
	gauge("compaction_waiting", "1 for an hour after ledger time has jumped ahead.", oneIf(state.CompactionWaits))
	gauge("suspended", "1 from a restore until the resume.", oneIf(admin.Suspended))
	gauge("cluster_version", "The cluster version.", float64(admin.Version))
}

func (m *metrics) collectCluster(gauge gaugeFunc) {
	node := m.server.node
	cluster := node.Status()
	var earliest, latest time.Duration
	var voters, reachable, leaders float64
	for _, n := range cluster.Nodes {
		voters, leaders = voters+oneIf(n.Voter), leaders+oneIf(n.Leader)
		reachable += oneIf(n.Voter && n.Report != nil)
		earliest, latest = min(earliest, n.ClockOffset), max(latest, n.ClockOffset)
		if n.ID == node.ID() {
			gauge("info", "The node's id and release.", 1, "node", n.ID, "release", n.Report.Release)
			gauge("applied_index", "The last Raft entry applied.", float64(n.Report.Mark.Index))
			gauge("lag_entries", "Raft entries behind the node that is furthest ahead.", float64(n.Lag))
			gauge("disk_free_bytes", "Free space under the data folder.", float64(n.Report.FreeDiskBytes))
		}
	}
	gauge("is_leader", "1 on the leader.", oneIf(node.IsLeader()))
	gauge("has_leader", "1 while this node knows of a leader.", leaders)
	gauge("raft_term", "Rises with each election.", float64(cluster.Term))
	gauge("raft_log_bytes", "The size of the Raft log.", float64(cluster.LogBytes))
	gauge("voters", "Voting nodes.", voters)
	gauge("voters_reachable", "Voting nodes that answer this one, itself included.", reachable)
	gauge("clock_spread_seconds", "The gap between the fastest and the slowest clock.", (latest - earliest).Seconds())
	gauge("time_agreed", "1 while a majority of the voters' clocks agree.", oneIf(!cluster.Time.IsZero()))
	gauge("disk_refusing", "1 while new calls are refused for lack of disk.", oneIf(node.Room() != nil))
	gauge("problems", "Problems that ledgerctl cluster status would list.",
		float64(len(cluster.Problems)+len(stateProblems(m.server.machine.Admin(), m.server.machine.Status(), cluster.Time))))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
