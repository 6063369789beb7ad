package faults

import (
	"os/exec"
	"path"
	"testing"
)

func TestEveryPlantedBugStillAppliesAndCompiles(t *testing.T) {
	parallel(t)
	for _, b := range plantedBugs {
		overlay, err := b.writeOverlay(t.TempDir())
		must(t, err)
		if out, err := exec.Command("go", "build", "-overlay", overlay, "../../"+path.Dir(b.file)).CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", b.name, err, out)
		}
	}
}
