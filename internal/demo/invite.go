package demo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
)

// invite leaves two unspent orders in the demo's folder, and prints commands to try.
func (d *demo) invite(binary string) error {
	forLedgerctl, err := d.sign(buyer, orders, "order-2", "ship 20 units")
	if err != nil {
		return err
	}
	forCurl, err := d.sign(buyer, orders, "order-3", "ship 30 units")
	if err != nil {
		return err
	}
	body, err := protojson.Marshal(&ledgerv1.AuthorizeRequest{Recipient: orders, MessageJson: string(forCurl.Message), Extensions: forCurl.Extensions})
	if err != nil {
		return err
	}
	messageFile, bodyFile := filepath.Join(d.dir, "order-2.json"), filepath.Join(d.dir, "request.json")
	for path, data := range map[string][]byte{messageFile: forLedgerctl.Message, bodyFile: body} {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	ctl, url := ledgerctl(binary), d.cluster.Nodes[0].URL()
	d.heading("Paste these into another terminal. Run the last two twice, to see a replay")
	for _, line := range []string{
		"export LEDGER_ADDR=" + strings.Join(d.cluster.URLs(), ","),
		"export LEDGER_TOKEN=" + d.cluster.AdminToken,
		ctl + " cluster status",
		ctl + " lineage --impact " + page,
		ctl + " log --kind refused",
		ctl + " authorize --recipient " + orders + " " + shellWord(messageFile),
		"curl -sS " + url + `/ledger.v1.LedgerService/Authorize -H "Authorization: Bearer $LEDGER_TOKEN" \`,
		"  -H 'Content-Type: application/json' -w '\\n' -d " + shellWord("@"+bodyFile),
	} {
		fmt.Fprintln(d.out, line)
	}
	fmt.Fprintf(d.out, "\nThe auditor's console: %s/#token=%s&message=%s\n", url, d.auditorToken, payment)
	fmt.Fprintln(d.out, "Ctrl-C stops the cluster and deletes its data.")
	return nil
}

// ledgerctl is the command that runs the ledgerctl which goes with this ledgerd.
func ledgerctl(ledgerd string) string {
	beside := filepath.Join(filepath.Dir(ledgerd), "ledgerctl")
	if _, err := os.Stat(beside); err == nil {
		return shellWord(beside)
	}
	// The other terminal may be in another folder.
	if checkout, err := os.Getwd(); err == nil {
		if _, err := os.Stat("cmd/ledgerctl/main.go"); err == nil {
			return "go -C " + shellWord(checkout) + " run ./cmd/ledgerctl"
		}
	}
	return "ledgerctl"
}

var plainWord = regexp.MustCompile(`^[\w@./-]+$`)

func shellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
