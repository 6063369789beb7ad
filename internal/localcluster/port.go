package localcluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports come from below the range that the system gives to outgoing connections, one of which
// could otherwise take the port of a node that is restarting.
const (
	firstPort = 10_000
	lastPort  = 32_000
)

var handedOut sync.Map

// FreeAddress returns a loopback host and port that nothing listens on.
func FreeAddress() (address string, err error) {
	for range 100 {
		address = fmt.Sprint("127.0.0.1:", firstPort+rand.N(lastPort-firstPort))
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		var l net.Listener
		if l, err = net.Listen("tcp", address); err == nil {
			return address, l.Close()
		}
	}
	return "", fmt.Errorf("found no free port on loopback: %w", err)
}
