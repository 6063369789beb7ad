package provenance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	ledgerv1 "github.com/replay-ledger/ledgerd/api/ledger/v1"
	"github.com/replay-ledger/ledgerd/internal/limit"
	"github.com/replay-ledger/ledgerd/taint"
)

func TestTheLastMessageShowsTheHopThatDroppedALabel(t *testing.T) {
	h := newHarness(t)
	h.write(authorized(1, "untrusted-external"), labelled(derived(2, 1), "untrusted-external"), derived(3, 2), derived(4, 3), derived(5, 4))
	wantTaint(t, "the last receiver", h.write(authorized(5)), Taint{Labels: []string{"untrusted-external"}})

	// Neither a late flag nor a late statement changes who is blamed.
	h.write(flagged(1, "pii"), labelled(derived(3), "untrusted-external"), labelled(derived(4), "pii"))
	var drops []string
	for _, d := range h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(3)}).DroppedLabels {
		drops = append(drops, fmt.Sprint(d.Label, " ", d.Agent, " ", d.Parent.MessageId))
	}
	if want := []string{"untrusted-external agent-3 2"}; !slices.Equal(drops, want) {
		t.Errorf("drops are %q, want %q", drops, want)
	}
	res := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(5), AsOfPosition: new(uint64(5))})
	if d := res.DroppedLabels; len(d) != 1 || d[0].Agent != "agent-3" || d[0].Position != 2 {
		t.Errorf("the last message shows %v", d)
	}
}

func TestNobodyWaivesALabelThatCameLater(t *testing.T) {
	h := newHarness(t)
	summary := derived("summary", "source")
	summary.Declassify = []string{"pii", "secret"}
	wantTaint(t, "declassified", h.write(authorized("source", "pii"), summary), Taint{})
	h.write(flagged("source", "pii", "secret"))
	wantTaint(t, "after the flag", h.settled(message("summary")), Taint{Labels: []string{"secret"}})
}

func TestLabelsPastTheLimitBecomeOverflow(t *testing.T) {
	names := func(record int) (labels []string) {
		for i := range limit.LabelsPerRecord {
			labels = append(labels, fmt.Sprintf("v:%d-%02d", 9-record, i))
		}
		return labels
	}
	var answers []Taint
	// The second node is behind: the child's own labels are in before those that it inherits.
	for _, steps := range []int{appendSteps, -1000} {
		h := newHarness(t)
		h.worker.stop()
		h.index.appendSteps = steps
		h.write(derived("child", "parent"), derived("parent"))
		for record := range 4 {
			h.write(flagged("parent", names(record)...))
		}
		full := h.size() - 1
		cleaned := derived("cleaned", "child")
		cleaned.Declassify = names(0)
		cleaned.Declassify[0] = taint.Overflow
		h.write(flagged("child", names(4)...), cleaned)
		h.drain()

		if at := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message("child"), AsOfPosition: &full}); len(at.Labels) != limit.EffectiveLabels || slices.Contains(at.Labels, taint.Overflow) {
			t.Errorf("at the limit: %q", at.Labels)
		}
		child := h.settled(message("child"))
		if len(child.Labels) != limit.EffectiveLabels+1 || !slices.Contains(child.Labels, taint.Overflow) || !slices.IsSorted(child.Labels) {
			t.Errorf("past the limit: %q", child.Labels)
		}
		if got := h.settled(message("cleaned")).Labels; !slices.Contains(got, taint.Overflow) {
			t.Errorf("overflow was declassified: %q", got)
		}
		answers = append(answers, child)
	}
	wantTaint(t, "the node that was behind", answers[1], answers[0])
}

func TestDoubtfulAnswersSayWhy(t *testing.T) {
	h := newHarness(t)
	twin := authorized("twin")
	twin.Caller = "someone else"
	h.write(derived("orphan", "lost"), authorized("twin"), twin, flagged("flagged", "pii"), authorized("late"))
	for id, words := range map[string]string{"never": "external profile", "lost": "names it as a parent", "orphan": "An ancestor has no",
		"twin": "different callers", "flagged": "only in refusals or flags", "late": "later, at position 4"} {
		res := h.provenancePage(&ledgerv1.GetProvenanceRequest{Subject: message(id), AsOfPosition: new(uint64(3))})
		if !strings.Contains(res.Detail, words) || res.Incomplete == res.Ambiguous {
			t.Errorf("%s: %v", id, res)
		}
	}
}
