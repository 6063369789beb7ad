package faults

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/replay-ledger/ledgerd/internal/localcluster"
)

var nodeBinary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "faults-")
	if err == nil {
		defer os.RemoveAll(dir)
		nodeBinary, err = localcluster.Build(dir, NodeProgram)
	}
	if err != nil {
		panic(fmt.Sprint("building the node: ", err))
	}
	// These tests mostly wait, so more may run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// parallel begins every test of this package. None is short.
func parallel(t *testing.T) {
	if testing.Short() {
		t.Skip("this runs real processes; leave out -short")
	}
	t.Parallel()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
