// Package interop holds only tests. They run real a2a-go and @a2a-js/sdk clients and servers against
// each other with a real ledger, and hold docs/spec and docs/senders.md to what the code does.
//
// The JavaScript peers are in client/js/interop. Their tests are skipped without node and that
// package's node_modules, unless LEDGER_TEST_REQUIRE_ALL=1.
package interop
