package main

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestClusterCommandsPrintWhatScriptsTake(t *testing.T) {
	u := admin(t)
	nodes := decode[struct {
		Nodes []struct {
			ID, Address   string
			Leader, Voter bool
		}
	}](u.run(0, "cluster", "status", "--json")).Nodes
	if len(nodes) != 1 || nodes[0].Address != u.node.URL() || !nodes[0].Leader || !nodes[0].Voter {
		t.Fatalf("the nodes are %+v", nodes)
	}
	u.run(0, "cluster", "status").says("healthy", nodes[0].ID, "leader", shop)
	u.run(0, "cluster", "invite", "--uses", "2", "--ttl", "10m").alone()
	u.run(2, "cluster", "remove", "nobody").says("nobody")
	if got, want := u.run(0, "cluster", "ca").out, (user{dir: u.node.Dir}).read("ca.pem"); got != want {
		t.Errorf("the CA is %q, want %q", got, want)
	}
	u.run(0, "backup", "backup").says("Saved the backup")
	u.runProgram(0, filepath.Join(binDir, "ledgerd"), "restore", "--data", "restored", "backup")
	u.run(2, "resume", "--policy", "policy.yaml", "--longest-lifetime", "1h").says("not waiting")
}

func TestPolicyIsPreviewedPrunedAndReadBack(t *testing.T) {
	u := admin(t)
	before := u.run(0, "policy", "get").out
	u.piping(before).run(0, "policy", "apply", "--prune", "-").says("Nothing to change")
	smaller := u.piping("receivers: [{recipient: other, profile: external}]")
	smaller.run(0, "policy", "apply", "--dry-run", "--prune", "-").says("other", "keys", "A dry run")
	smaller.run(2, "policy", "apply", "--revision", "0", "-").says("revision")
	u.piping("receivers: [{recipient: other, profile: external, colour: red}]").run(2, "policy", "apply", "-").says(`"colour"`, "line 1")
	if after := u.run(0, "policy", "get").out; after != before {
		t.Errorf("the policy became:\n%s", after)
	}
	smaller.run(0, "policy", "apply", "--prune", "-")
	u.run(0, "policy", "get").says("other").lacks(shop)
}

func TestATokenWorksForItsRoleUntilItIsRevoked(t *testing.T) {
	u := admin(t)
	token := u.run(0, "token", "create", "--role", "receiver", "--recipient", "keys", "till").alone()
	till := u.with("LEDGER_TOKEN=" + token)
	spend := []string{"consume", "--recipient", "keys", "--ttl", "1m", "k"}
	till.run(0, spend...).says("consumed")
	u.piping(token+"\r\n").run(1, append(spend, "--json", "--token-file", "-")...).says(`"outcome":"refused"`, `"reason":"replayed"`)
	till.run(2, "log").says("permission_denied")
	till.run(2, "token", "create", "--role", "admin", "mine").says("permission_denied")
	u.run(0, "token", "list").says("till", "receiver", "keys").lacks(token)
	u.run(0, "token", "revoke", "till")
	till.run(2, spend...).says("unauthenticated")

	secret := strings.Repeat("0123456789abcdef", 3)
	u.piping(secret+"\n").run(0, "token", "create", "--role", "auditor", "--secret-file", "-", "audit")
	u.write("audit.token", secret)
	u.with("LEDGER_TOKEN=", "LEDGER_TOKEN_FILE=audit.token").run(0, "log", "--kind", "admin").says("name audit", "roles auditor").lacks(secret)
}

func TestFenceNeedsConfirmation(t *testing.T) {
	u := admin(t)
	spend := []string{"consume", "--recipient", "keys", "--issued-at", "now", "--expires-at", time.Now().Add(time.Hour / 2).Format(time.RFC3339)}
	u.piping("yes\n").run(2, "fence").says("add --yes")
	u.run(0, append(spend, "before")...)
	u.run(0, "fence", "--yes").says("The fence is set")
	u.run(1, append(spend, "after")...).says("(fenced)")
}
