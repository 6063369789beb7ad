package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// host is a machine with the systemd unit.
type host struct {
	*localcluster.Node
	env []string
}

func (p *page) newHost(name string) *host {
	n := &localcluster.Node{Binary: ledgerd, Dir: filepath.Join(p.dir, name), API: must(localcluster.FreeAddress()), Raft: must(localcluster.FreeAddress())}
	p.t.Cleanup(n.Kill)
	settings := n.Dir + ".env"
	p.write(name+".env", "")
	systemd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var err error
		if r.URL.Path != "/start" && n.Running() {
			err = n.Stop(r.Context())
		}
		if r.URL.Path != "/stop" {
			n.Env = strings.Fields(string(must(os.ReadFile(settings))))
			err = errors.Join(err, n.Start())
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	p.t.Cleanup(systemd.Close)
	return &host{n, []string{"DATA=" + n.Dir, "SETTINGS=" + settings, "URL=" + n.URL(), "RAFT=" + n.Raft, "SYSTEMD=" + systemd.URL}}
}

func (h *host) id() string {
	ids := regexp.MustCompile(`msg=serving node=(\w+)`).FindAllStringSubmatch(h.Log(), -1)
	return ids[len(ids)-1][1]
}

// operator follows the runbook on three hosts.
type operator struct {
	*page
	hosts []*host
}

func TestEveryProcedureOfTheRunbook(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a minute")
	}
	o := operator{page: readPage(t, "runbook.md")}
	o.write("systemctl", "#!/bin/sh\nexec curl -fsS \"$SYSTEMD/$1\"")
	o.write("runuser", "#!/bin/sh\nshift 3\nexec \"$@\"")
	o.hosts = []*host{o.newHost("one"), o.newHost("two"), o.newHost("three")}
	o.env = append(o.env, "LEDGER_TOKEN_FILE=admin.token", "LEDGER_CA=ca.pem", "LEDGERCTL_TIMEOUT=1m",
		"LEDGER_ADDR="+o.hosts[0].URL()+","+o.hosts[1].URL()+","+o.hosts[2].URL())

	o.run("Start a cluster", 0, o.hosts[0].env...)
	o.addOthers()
	o.rotateKey()
	o.restartAndReplace()

	o.sh("cp admin.token lost.token")
	o.run("Get back in without an admin token", 0, o.hosts[1].env...)
	o.says(o.sh("ledgerctl token list --token-file lost.token || true"), "revoked")

	o.restoreFromSurvivorAndThenFromBackup()

	for heading, blocks := range o.blocks {
		for _, block := range blocks {
			if !o.ran[block] {
				t.Errorf("this block under %q was not run:\n%s", heading, block)
			}
		}
	}
}

func (o operator) addOthers() {
	for _, h := range o.hosts[1:] {
		o.run("Add a node", 0, h.env...)
	}
	o.says(o.run("See what is wrong", 0), o.hosts[0].id(), o.hosts[1].id(), o.hosts[2].id())
}

func (o operator) sign(id, key string, flags ...string) {
	o.sh(fmt.Sprintf(`echo '{"messageId":%q}' | ledgerctl envelope sign --key %s.jwk --issuer https://issuer.example `+
		`--caller c --recipient shop --purpose pay --ttl 30m %s - > %[1]s.json`, id, key, strings.Join(flags, " ")))
}

func (o operator) authorize(id string) string {
	return o.sh("ledgerctl authorize --json --recipient shop " + id + ".json || true")
}

// pin writes a policy with the given entries, as keygen prints them.
func (o operator) pin(entries ...string) {
	var keys []string
	for _, entry := range entries {
		_, issuers, _ := strings.Cut(entry, "issuers:")
		keys = append(keys, string(must(json.Marshal(must(policy.Parse([]byte("issuers:" + issuers))).Issuers[0].JWKS.Keys[0]))))
	}
	o.write("policy.yaml", "issuers: [{id: https://issuer.example, jwks: {keys: ["+strings.Join(keys, ",")+"]}}]\n"+
		"receivers: [{recipient: shop, profile: jws, issuers: [https://issuer.example], purposes: [pay]}]\n")
}

func (o operator) rotateKey() {
	const heading = "Rotate an issuer's key"
	k1 := o.sh("ledgerctl envelope keygen --issuer https://issuer.example --kid k1 k1.jwk")
	o.pin(k1)
	o.run(heading, 1)
	o.sign("by-old-key", "k1")
	o.sign("too-late", "k1")

	k2 := o.run(heading, 0)
	o.pin(k1, k2)
	o.run(heading, 1)
	o.sign("first", "k2")
	o.says(o.authorize("by-old-key"), `"authorized"`)
	o.says(o.authorize("first"), `"authorized"`)

	o.pin(k2)
	o.run(heading, 1)
	o.says(o.authorize("too-late"), "untrusted_issuer")
	thumbprint := regexp.MustCompile(`"keyThumbprint": *"(.*?)"`).FindStringSubmatch(o.sh("ledgerctl provenance --json by-old-key"))[1]
	if out := o.run(heading, 2, "THUMBPRINT="+thumbprint); !strings.Contains(out, "by-old-key") || strings.Contains(out, "first") {
		o.t.Errorf("the old key is said to have signed:\n%s", out)
	}
}

func (o operator) restartAndReplace() {
	for _, h := range o.hosts {
		o.run("Restart or upgrade", 0, h.env...)
		o.says(o.authorize("first"), "replayed")
	}
	h := o.hosts[0]
	old := h.id()
	o.says(o.run("Replace a node", 0, h.env...), "sound")
	votes := filepath.Join(h.Dir, "vote.db")
	ok(o.t, os.WriteFile(votes, bytes.ReplaceAll(must(os.ReadFile(votes)), []byte("CurrentTerm"), []byte("CurrentTurn")), 0o600))
	run(o.t, 1, "Replace the node", "check", "--data", h.Dir)
	o.run("Replace a node", 1, append(h.env, "ID="+old)...)
	o.run("Add a node", 0, h.env...)
	if status := o.run("See what is wrong", 0); strings.Contains(status, old) || !strings.Contains(status, h.id()) {
		o.t.Errorf("after the replacement of %s:\n%s", old, status)
	}
}

func (o operator) restoreFromSurvivorAndThenFromBackup() {
	first := o.hosts[0]
	o.run("Back up", 0)
	o.sign("after-backup", "k2")
	o.says(o.authorize("after-backup"), `"authorized"`)
	o.sign("unsent", "k2")
	o.run("Set a fence", 0)
	o.says(o.authorize("unsent"), "fenced")
	oldKey := o.sh("ledgerctl audit key")

	for _, fromBackup := range []bool{false, true} {
		o.sh("cp admin.token old.token")
		for _, h := range o.hosts {
			o.run("Restore", 0, h.env...)
			if h != first || fromBackup {
				ok(o.t, os.RemoveAll(h.Dir))
			}
		}
		if fromBackup {
			o.run("Restore", 2, first.env...)
		} else {
			o.run("Restore", 1, first.env...)
		}
		o.sh("systemctl start ledgerd", first.env...)
		o.says(o.sh(`ledgerctl authorize --token-file "$DATA/admin.token" --recipient shop after-backup.json || true`, first.env...), "ledgerctl resume")
		o.run("Restore", 0, first.env...)

		o.run("Restore", 3, first.env...)
		o.addOthers()
		o.says(o.authorize("after-backup"), "fenced")
		o.says(o.sh("ledgerctl token list --token-file old.token || true"), "revoked")
		o.says(o.sh("ledgerctl provenance --json first"), `"authorized"`)
		if kept := o.sh("ledgerctl log --kind authorized"); strings.Contains(kept, "after-backup") == fromBackup {
			o.t.Errorf("from the backup: %t, and the log has:\n%s", fromBackup, kept)
		}
		o.says(o.sh("ledgerctl log --json --kind admin"), `"restore"`, strings.Split(oldKey, "+")[0])
		o.sh(`ledgerctl audit export all.jsonl && ledgerctl audit verify --key "$(ledgerctl audit key)" all.jsonl && rm all.jsonl`)
		o.sh(`test "$(ledgerctl audit key)" != "$OLD"`, "OLD="+oldKey)
	}

	// An issuer whose clock is 29 s fast gets past the fence's minute soonest.
	eventually(o.t, func() error {
		o.sign("new", "k2", "--issued-at", time.Now().Add(29*time.Second).Format(time.RFC3339))
		if out := o.authorize("new"); !strings.Contains(out, `"authorized"`) {
			time.Sleep(time.Second)
			return errors.New(out)
		}
		return nil
	})
}
