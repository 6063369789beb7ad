//go:build race

package e2e

// Under the race detector, so are the nodes.
var buildFlags = []string{"-race"}
