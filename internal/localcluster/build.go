package localcluster

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
)

// Build compiles one of the project's programs, such as "cmd/ledgerd", into dir, and returns the
// binary's path. It must be run from inside the checkout.
func Build(dir, program string, flags ...string) (string, error) {
	binary := filepath.Join(dir, path.Base(program))
	args := append(append([]string{"build", "-o", binary}, flags...), "github.com/replay-ledger/ledgerd/"+program)
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", program, err, out)
	}
	return binary, nil
}
