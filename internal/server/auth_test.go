package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/ledgertest"
)

func TestEachRoleHasItsRightsAndNoOthers(t *testing.T) {
	ledger := ledgertest.New(t, ledgertest.Receiver{}, ledgertest.Receiver{Recipient: "keys", Profile: envelope.External})
	own, subject := ledgertest.Recipient, object{"messageId": "m-1"}
	callers := map[string]caller{
		"admin":        admin(ledger),
		"receiver":     {ledger, ledger.Token("r", "receiver", own, "keys")},
		"declassifier": {ledger, ledger.Token("d", "declassifier", own, "keys")},
		"other":        {ledger, ledger.Token("o", "declassifier", "someone-else")},
		"auditor":      {ledger, ledger.Token("a", "auditor")},
		"metrics":      {ledger, ledger.Token("m", "metrics")},
	}
	for _, c := range []struct {
		method  string
		body    object
		allowed string
	}{
		{"Authorize", body(ledger.Sign(message, envelope.Claims{})), "receiver declassifier"},
		{"Consume", object{"recipient": "keys", "key": "k", "expiresAt": time.Now().Add(time.Minute)}, "receiver declassifier"},
		{"Record", object{"agent": own, "subject": subject}, "receiver declassifier"},
		{"Record", object{"agent": own, "subject": subject, "declassify": []string{"pii"}, "reason": "masked"}, "declassifier"},
		{"Flag", object{"agent": own, "subject": subject, "labels": []string{"pii"}, "reason": "found"}, "receiver declassifier"},
		{"GetPolicy", object{"recipient": own}, "receiver declassifier auditor"},
		{"GetProvenance", object{"subject": subject}, "auditor"},
		{"GetLineage", object{"subject": subject}, "auditor"},
		{"ListRecords", object{}, "auditor"},
		{"GetCheckpoint", object{}, "auditor"},
		{"GetProof", object{"size": 1, "position": 0}, "auditor"},
		{"GetBundle", object{"subject": subject}, "auditor"},
		{"AdminService/GetPolicyFile", object{}, "auditor"},
		{"AdminService/GetStatus", object{}, "auditor metrics"},
		{"AdminService/ApplyPolicy", object{"policy": "receivers: []", "dryRun": true}, ""},
		{"AdminService/CreateToken", object{}, ""},
		{"AdminService/ListTokens", object{}, ""},
		{"AdminService/RevokeToken", object{"name": "nobody"}, ""},
		{"AdminService/CreateInvite", object{}, ""},
		{"AdminService/RemoveNode", object{"id": "nobody"}, ""},
		{"AdminService/Fence", object{}, ""},
		{"AdminService/Resume", object{}, ""},
	} {
		for role, api := range callers {
			answer := api.post(c.method, c.body)
			if allowed := role == "admin" || slices.Contains(strings.Fields(c.allowed), role); allowed == (answer["code"] == "permission_denied") {
				t.Errorf("%s %v as %s: %.200v", c.method, c.body, role, answer)
			}
		}
		expect(t, c.method+" with a wrong token", caller{ledger, "wrong"}.post(c.method, c.body), "unauthenticated")
	}
	for role, api := range callers {
		for path, allowed := range map[string]bool{"/metrics": role == "metrics", "/debug/pprof/heap": false} {
			if status, _ := api.send(http.MethodGet, path, nil); (status == http.StatusOK) != (allowed || role == "admin") {
				t.Errorf("%s as %s: %d", path, role, status)
			}
		}
		for path, allowed := range map[string]bool{"LedgerService/Export": role == "auditor", "AdminService/Backup": false} {
			_, stream := api.send(http.MethodPost, "/ledger.v1."+path, strings.NewReader("\x00\x00\x00\x00\x02{}"), "Content-Type", "application/connect+json")
			if strings.Contains(string(stream), "permission_denied") == (allowed || role == "admin") {
				t.Errorf("%s as %s: %.100q", path, role, stream)
			}
		}
	}
}

func TestTokens(t *testing.T) {
	ledger := ledgertest.New(t)
	api, secret := admin(ledger), "an-operators-own-secret-1234"
	create := func(o object) object { return api.post("AdminService/CreateToken", o) }
	auditor := func() object { return object{"name": "a", "roles": []string{"auditor"}, "secret": secret} }

	expect(t, "a short secret", create(with(auditor(), "secret", "hunter2")), "invalid_argument", "at least")
	expect(t, "an unknown role", create(with(auditor(), "roles", []string{"root"})), "invalid_argument", "root")
	expect(t, "a receiver of nothing", create(with(auditor(), "roles", []string{"receiver"})), "invalid_argument", "recipient")
	expect(t, "recipients that would not limit it", create(with(auditor(), "recipients", []string{"r"})), "invalid_argument", "recipients")
	expect(t, "the ledger's own name", create(with(auditor(), "name", "(ledger)")), "invalid_argument", "name")
	expect(t, "an old revision", create(with(auditor(), "expectedRevision", 1)), "aborted", "revision")
	expect(t, "a supplied secret", create(auditor()), "ok")
	expect(t, "a name in use", create(auditor()), "already_exists")

	records := caller{ledger, secret}.post("ListRecords", object{})
	expect(t, "the new token", records, "ok")
	_, listed := api.send(http.MethodPost, "/ledger.v1.AdminService/ListTokens", strings.NewReader("{}"))
	if all := string(listed) + strings.Join(linesOf(records), ""); strings.Contains(all, secret) || strings.Contains(all, ledger.AdminToken) {
		t.Errorf("a secret is in %s", all)
	}
	expect(t, "revoking", api.post("AdminService/RevokeToken", object{"name": "a"}), "ok")
	expect(t, "the revoked token", caller{ledger, secret}.post("ListRecords", object{}), "unauthenticated")
}

func linesOf(page object) (lines []string) {
	for _, record := range page["records"].([]any) {
		lines = append(lines, record.(object)["line"].(string))
	}
	return lines
}
