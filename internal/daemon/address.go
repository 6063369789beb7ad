package daemon

import (
	"fmt"
	"net"
	"os"
	"strconv"
)

// advertised returns the host and port on which others reach a listener. A host name stays a name,
// so that it can be resolved again after the address behind it has changed.
func advertised(flag, given, listen string, bound net.Addr) (string, error) {
	if given != "" {
		host, port, err := net.SplitHostPort(given)
		if number, _ := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || isWildcard(host) {
			return "", fmt.Errorf("%s is %q; give a HOST:PORT that others can reach", flag, given)
		}
		return given, nil
	}
	host, _, err := net.SplitHostPort(listen)
	if err == nil && isWildcard(host) {
		host, err = os.Hostname()
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.(*net.TCPAddr).Port)), err
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
