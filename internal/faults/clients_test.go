package faults

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/client"
)

func TestClientsThatSendSlowlyOrNeverReadAreBoundedAndThenDropped(t *testing.T) {
	s := newScene(t, 1, usualLog)
	n := s.members()[0]
	for range 50 {
		s.spent(n, time.Hour)
	}
	dial := func(sent string) net.Conn {
		conn, err := net.Dial("tcp", n.API)
		s.must(err)
		t.Cleanup(func() { conn.Close() })
		s.must(conn.SetDeadline(time.Now().Add(patience)))
		_, _ = io.WriteString(conn, sent) // a body that is over the node's budget is cut off
		return conn
	}
	head := func(method string, bodyBytes int) string {
		return fmt.Sprintf("POST /ledger.v1.LedgerService/%s HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer %s\r\n"+
			"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n", method, s.token, bodyBytes)
	}

	// It asks until the node's answers have filled the sockets, and then until the node hangs up.
	deaf, hungUp := dial(""), make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			_, err = io.WriteString(deaf, head("ListRecords", 2)+"{}")
		}
		hungUp <- err
	}()
	stalled := []net.Conn{dial(""), dial("POST /"), dial(head("Authorize", 100) + "{")}

	const large = 8_000_000
	sendLarge := func() error {
		_, err := n.ledger.Authorize(s.ctx, &ledgerv1.AuthorizeRequest{
			Recipient: signedRecipient, MessageJson: `{"messageId":"` + strings.Repeat("m", large/2) + `"}`,
		})
		return err
	}
	// Eight unfinished bodies use up the memory that the node gives to large ones.
	for held := 0; held < 8 || !client.Unavailable(sendLarge()); held++ {
		if held == 24 {
			t.Fatal("large bodies were never turned away")
		}
		stalled = append(stalled, dial(head("Authorize", large+1)+strings.Repeat(" ", large)))
	}
	s.spent(n, time.Hour)

	for i, conn := range stalled {
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the node never dropped stalled sender %d", i)
		}
	}
	if errors.Is(<-hungUp, os.ErrDeadlineExceeded) {
		t.Error("the node never dropped the client that does not read")
	}
	s.await(sendLarge)
}
