package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/audit"
)

// A line shows this many parents, and admin details up to this length. The JSON has them all.
const (
	shownParents     = 5
	shownDetailBytes = 120
)

// Record is a line of the log.
func Record(r *ledgerv1.Record) string {
	what := Name(r.Action)
	if r.Kind != audit.KindAdmin {
		what = Subject(r.Subject)
	}
	line := fmt.Sprintf("#%-5d %s  %-10s  %s  %s", r.Position, Time(r.Time), Name(r.Kind), what, strings.Join(particulars(r), "  "))
	return strings.TrimRight(line, " ")
}

// particulars lists the members that are set, as "name value".
func particulars(r *ledgerv1.Record) (said []string) {
	say := func(name string, values ...string) {
		if cmp.Or(values...) != "" {
			said = append(said, name+" "+Names(values))
		}
	}
	say("caller", r.Caller)
	say("recipient", r.Recipient)
	say("purpose", r.Purpose)
	say("issuer", r.Issuer)
	say("key", r.KeyThumbprint)
	say("agent", r.Agent)
	if len(r.Parents) > 0 {
		said = append(said, "from "+parents(r.Parents))
	}
	say("labels", r.Labels...)
	say("declassifies", r.Declassify...)
	say("reason", r.Reason)
	if r.Suppressed > 0 {
		said = append(said, "after "+Count(r.Suppressed, "unrecorded refusal"))
	}
	for _, name := range slices.Sorted(maps.Keys(r.Details)) {
		var list []string
		switch value := r.Details[name]; {
		case len(value) > shownDetailBytes:
			said = append(said, fmt.Sprintf("%s (%s)", Name(name), Bytes(uint64(len(value)))))
		case (name == "roles" || name == "recipients") && json.Unmarshal([]byte(value), &list) == nil:
			say(name, list...)
		default:
			say(Name(name), value)
		}
	}
	say("principal", r.Principal)
	return said
}

func parents(subjects []*ledgerv1.Subject) string {
	var names []string
	for _, s := range subjects[:min(len(subjects), shownParents)] {
		names = append(names, Subject(s))
	}
	if more := len(subjects) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
