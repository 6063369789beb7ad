package taint_test

import (
	"fmt"
	"log"

	"github.com/replay-ledger/ledgerd/taint"
)

// An output carries the labels of its inputs, and those of whatever else the agent read.
func Example() {
	input := []byte(`{"messageId":"m-1","parts":[{"text":"...","metadata":{"dataTaint":{"labels":["pii"]}}}]}`)
	labels := taint.Union(taint.FromJSON(input), []string{taint.UntrustedExternal})

	output, err := taint.AddToJSON([]byte(`{"messageId":"m-2"}`), labels...)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", output)
	// Output: {"messageId":"m-2","metadata":{"dataTaint":{"labels":["pii","untrusted-external"]}}}
}

func ExampleFromMetadata() {
	fmt.Println(taint.FromMetadata(map[string]any{"dataTaint": "secret"}))
	// Output: [ledger:unreadable secret]
}
