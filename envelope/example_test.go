package envelope_test

import (
	"bytes"
	"fmt"
	"log"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
)

func Example() {
	key, err := envelope.GenerateKey(envelope.Ed25519, "k1")
	if err != nil {
		log.Fatal(err)
	}

	// The sender signs the finished message, and sends exactly the bytes that come back.
	signer := envelope.Signer{Key: key, Issuer: "https://issuer.example"}
	now := time.Now()
	signed, err := signer.SignMessage([]byte(`{"messageId":"m-1","parts":[{"text":"ship order 17"}]}`), "", envelope.Claims{
		Caller:     "agent://buyer",
		Recipient:  "https://orders.example/a2a",
		Purpose:    "place-order",
		IssuedAt:   now,
		ValidUntil: now.Add(5 * time.Minute),
	})
	if err != nil {
		log.Fatal(err)
	}

	// The ledger does this with the receiver's policy, and then consumes the envelope.
	issuer, err := envelope.NewIssuer("https://issuer.example", key.Public().JWK())
	if err != nil {
		log.Fatal(err)
	}
	receiver := envelope.Receiver{
		Recipient: "https://orders.example/a2a",
		Profile:   envelope.JWS,
		Issuers:   map[string]*envelope.Issuer{issuer.ID(): issuer},
		Purposes:  []string{"place-order"},
	}
	receiver.SetDefaults()
	for _, message := range [][]byte{signed, bytes.Replace(signed, []byte("order 17"), []byte("order 18"), 1)} {
		verdict, err := receiver.Verify(message, []string{receiver.ExtensionURI}, "")
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s %s %q\n", verdict.Claims.Caller, verdict.Outcome, verdict.Reason)
	}
	// Output:
	// agent://buyer authorized ""
	// agent://buyer envelope_rejected "payload_mismatch"
}

func ExampleCanonical() {
	message := `{"role": "ROLE_USER", "messageId": "m-1", "price": 4.50, "metadata": {"envelope": "..."}}`
	canonical, err := envelope.Canonical([]byte(message), "envelope")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", canonical)
	// Output: {"messageId":"m-1","price":4.5,"role":"ROLE_USER"}
}
