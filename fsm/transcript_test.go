package fsm

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/internal/policy"
)

// TestTranscripts runs testdata/*.txt. A line is a command and, after "=>", its result. Times are
// durations since the start:
//
//	policy NAME:PROFILE:LIFETIME[:CAPACITY]...     the whole policy
//	at TIME, clocks agree|disagree                 ledger time
//	use NAME KEY until=TIME [issued=TIME] [attempt=ID]
//	compact [waited]                               waited: the leader has sat out every leap
//	live NAME, records                             counts
//	restart, power-loss, backup, restore
//	fence [clock=TIME], resume LONGEST POLICY...
func TestTranscripts(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s := script{rig: newRig(t)}
			defer s.close()
			for i, line := range strings.Split(string(must(os.ReadFile(path))), "\n") {
				command, want, _ := strings.Cut(line, "=>")
				if words := strings.Fields(command); len(words) > 0 && words[0] != "#" {
					if got := s.run(words[0], words[1:]); got != strings.TrimSpace(want) {
						t.Fatalf("%s:%d: %s=> %s, want%s", path, i+1, command, got, want)
					}
				}
			}
		})
	}
}

type script struct {
	*rig
	backup []byte
}

func (s *script) run(verb string, args []string) string {
	switch verb {
	case "policy":
		return word(s.change(Change{Policy: parsePolicy(args)}))
	case "use":
		return word(s.spend(use{args[0], args[1], option(args, "attempt"), timeOption(args, "issued"), timeOption(args, "until")}))
	case "live":
		return fmt.Sprint(s.live(args[0]))
	case "records":
		return fmt.Sprint(s.m.Status().LogSize)
	case "fence":
		clock := timeOption(args, "clock")
		if clock.IsZero() {
			clock = s.now
		}
		return word(s.change(Change{Fence: &SetFence{OperatorTime: clock}}))
	case "resume":
		fence := SetFence{OperatorTime: s.now, LongestLifetime: must(time.ParseDuration(args[0]))}
		return word(s.change(Change{Resume: &Resume{Policy: parsePolicy(args[1:]), Fence: fence}}))
	case "at":
		s.now = noon.Add(must(time.ParseDuration(args[0])))
	case "clocks":
		s.agreed = args[0] == "agree"
	case "compact":
		s.compact(len(args) > 0)
	case "restart":
		s.restart()
	case "power-loss":
		s.losePower()
	case "backup":
		s.backup = s.export()
	case "restore":
		s.install(s.backup)
		s.entries = s.entries[:s.m.Applied().Index]
		s.beginEpoch()
	default:
		s.t.Fatalf("unknown command %q", verb)
	}
	return ""
}

func option(args []string, name string) string {
	for _, arg := range args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}

func timeOption(args []string, name string) time.Time {
	if value := option(args, name); value != "" {
		return noon.Add(must(time.ParseDuration(value)))
	}
	return time.Time{}
}

func parsePolicy(args []string) *policy.File {
	var receivers []policy.Receiver
	for _, arg := range args {
		parts := append(strings.Split(arg, ":"), "0")
		receivers = append(receivers, policy.Receiver{
			Recipient: parts[0], Profile: envelope.Profile(parts[1]),
			MaxLifetime: policy.Duration(must(time.ParseDuration(parts[2]))), Capacity: must(strconv.ParseUint(parts[3], 10, 64)),
		})
	}
	return policyOf(receivers...)
}
