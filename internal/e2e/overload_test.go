package e2e

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

// TestOverload runs only when asked, since on a machine that other tests keep busy an election says
// nothing about the ledger:
//
//	LEDGER_TEST_OVERLOAD=15s go test ./internal/e2e -run Overload -v
func TestOverload(t *testing.T) {
	duration, _ := time.ParseDuration(os.Getenv("LEDGER_TEST_OVERLOAD"))
	if duration == 0 || runtime.GOOS != "linux" {
		t.Skip("set LEDGER_TEST_OVERLOAD to a duration, on an idle Linux machine")
	}
	c := startCluster(t, 3)
	capped := filepath.Join(t.TempDir(), "capped")
	// The limit counts every writable page that is mapped, touched or not. GOMEMLIMIT is what the
	// node works out for itself in a container of that size.
	ok(t, os.WriteFile(capped, []byte("#!/bin/sh\nulimit -d 1048576\nGOMEMLIMIT=716MiB exec "+ledgerd+` "$@"`), 0o700))
	for _, n := range c.Nodes {
		n.Binary = capped
	}
	c.killAllAndRestart()
	leader := must(c.Leader(t.Context()))
	term := c.metric(leader, "ledgerd_raft_term")

	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	f := &flood{ctx: ctx, cluster: c, node: leader, seen: map[string]*answers{}}
	f.idlers(5000)
	f.start()
	f.running.Wait()

	for name, a := range f.seen {
		t.Logf("%-40s %7d times, slowest %s", name, a.count, a.slowest.Round(time.Millisecond))
		if !regexp.MustCompile(`: (200|429|501|503|cut off)$`).MatchString(name) {
			t.Errorf("unexpected: %s", name)
		}
	}
	if f.seen["batches: 200"] == nil || f.seen["batches: 503"] == nil {
		t.Error("want some batches answered and some refused")
	}
	for _, n := range c.Nodes {
		status := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))))
		t.Logf("%s peaked at %s", filepath.Base(n.Dir), regexp.MustCompile(`VmHWM:\s*(.*)`).FindStringSubmatch(status)[1])
	}
	c.expect(c.admin, c.sign("after", envelope.Claims{}), "ok")
	if after := c.metric(leader, "ledgerd_raft_term"); after != term {
		t.Errorf("there was an election: term %v became %v", term, after)
	}
}

func (c *cluster) metric(n *localcluster.Node, name string) float64 {
	req := must(http.NewRequest(http.MethodGet, n.URL()+"/metrics", nil))
	req.Header.Set("Authorization", "Bearer "+c.AdminToken)
	resp, err := http.DefaultClient.Do(req)
	ok(c.t, err)
	defer resp.Body.Close()
	return must(strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (.*)`).FindStringSubmatch(string(must(io.ReadAll(resp.Body))))[1], 64))
}

type flood struct {
	*cluster
	ctx     context.Context
	node    *localcluster.Node
	running sync.WaitGroup

	mu   sync.Mutex
	seen map[string]*answers
}

type answers struct {
	count   int
	slowest time.Duration
}

// idlers say nothing, stop in their headers, stop in their bodies, or never read their answers.
func (f *flood) idlers(n int) {
	head := "POST /ledger.v1.LedgerService/%s HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nAuthorization: Bearer " + f.AdminToken + "\r\n"
	manners := []string{
		"",
		fmt.Sprintf(head, "Authorize"),
		fmt.Sprintf(head, "Authorize") + "Content-Length: 8000000\r\n\r\n{",
		fmt.Sprintf(head, "ListRecords") + "Content-Length: 2\r\n\r\n{}",
	}
	for i := range n {
		conn := must(net.Dial("tcp", f.node.API))
		f.t.Cleanup(func() { conn.Close() })
		must(io.WriteString(conn, manners[i%len(manners)]))
	}
}

func (f *flood) start() {
	request := func(message []byte) *ledgerv1.AuthorizeRequest {
		return &ledgerv1.AuthorizeRequest{Recipient: shop, MessageJson: string(message), Extensions: []string{envelope.JWS.Defaults().ExtensionURI}}
	}
	batch := new(ledgerv1.AuthorizeBatchRequest)
	for i := range 100 {
		batch.Calls = append(batch.Calls, request(f.sign(strconv.Itoa(i), envelope.Claims{}).Message))
	}
	// A real envelope on the message that costs most to canonicalise.
	dense := bytes.Replace(f.sign("dense", envelope.Claims{}).Message, []byte(`"`+secret+`"`), []byte("["+strings.Repeat("0,", 4_000_000)+"0]"), 1)
	var bomb bytes.Buffer
	zipper := gzip.NewWriter(&bomb)
	must(zipper.Write(make([]byte, 256<<20)))
	ok(f.t, zipper.Close())

	f.send("batches", 1000, "AuthorizeBatch", must(proto.Marshal(batch)), "")
	f.send("dense messages", 8, "Authorize", must(proto.Marshal(request(dense))), "")
	f.send("millions of empty calls", 4, "ConsumeBatch", bytes.Repeat([]byte{0x0a, 0}, 8_000_000), "")
	f.send("oversized bodies", 8, "Authorize", make([]byte, 100<<20), "")
	f.send("compressed bodies", 8, "Authorize", bomb.Bytes(), "gzip")
}

// send does not back off: each caller pauses a tenth of a second, whatever the answer.
func (f *flood) send(what string, callers int, method string, body []byte, encoding string) {
	transport := &http.Transport{MaxIdleConnsPerHost: callers}
	f.t.Cleanup(transport.CloseIdleConnections)
	for range callers {
		f.running.Go(func() {
			for ; f.ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				req := must(http.NewRequest(http.MethodPost, f.node.URL()+"/ledger.v1.LedgerService/"+method, bytes.NewReader(body)))
				req.Header = http.Header{"Authorization": {"Bearer " + f.AdminToken}, "Content-Type": {"application/proto"}, "Content-Encoding": {encoding}}
				// A refusal that comes before the body has been sent may show only as a broken pipe.
				start, outcome := time.Now(), "cut off"
				if resp, err := transport.RoundTrip(req); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
					outcome = strconv.Itoa(resp.StatusCode)
				}
				f.note(what+": "+outcome, time.Since(start))
			}
		})
	}
}

func (f *flood) note(name string, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := cmp.Or(f.seen[name], new(answers))
	a.count, a.slowest = a.count+1, max(a.slowest, took)
	f.seen[name] = a
}
