package work

import (
	"bytes"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestMessagesHaveTheSizeAskedFor(t *testing.T) {
	s := must(NewUsualSender())
	for _, s.Bytes = range []int{MessageBytes, 100_000} {
		for _, s.Structured = range []bool{false, true} {
			if got := len(must(s.Sign(12345))); got != s.Bytes {
				t.Errorf("asked for %d bytes, got %d", s.Bytes, got)
			}
		}
	}
}

func TestBothVerifiersReachTheSameVerdicts(t *testing.T) {
	s := must(NewUsualSender())
	plain, ours, good := s.Plain(), must(s.Ours()), must(s.Sign(1))
	key, evidence, err := plain(s.Request(good))
	ourKey, ourEvidence, ourErr := ours(s.Request(good))
	if err != nil || ourErr != nil || key != ourKey || !bytes.Equal(evidence, ourEvidence) {
		t.Fatalf("plain gave %s, %v; ours gave %s, %v", key, err, ourKey, ourErr)
	}
	elsewhere, tooLong := *s, *s
	elsewhere.Recipient, tooLong.Lifetime = "https://other.example", 100*time.Hour
	for name, message := range map[string][]byte{
		"altered":     bytes.Replace(good, []byte("Dock"), []byte("Duck"), 1),
		"forged":      must(must(s.Forger()).Sign(1)),
		"misdirected": must(elsewhere.Sign(1)),
		"long-lived":  must(tooLong.Sign(1)),
		"unsigned":    s.Unsigned(1),
	} {
		_, _, err := plain(s.Request(message))
		_, _, ourErr := ours(s.Request(message))
		if err == nil || ourErr == nil {
			t.Errorf("%s: plain gave %v; ours gave %v", name, err, ourErr)
		}
	}
}

func TestABareMessageLeavesAsMuchEvidenceAsAUsualOne(t *testing.T) {
	s := must(NewUsualSender())
	verify := must(s.Ours())
	_, usual, err := verify(s.Request(must(s.Sign(1))))
	_, bare, bareErr := verify(s.Request(must(s.SignBare(1))))
	if err != nil || bareErr != nil || len(bare) != len(usual) {
		t.Errorf("usual: %s, %v\nbare:  %s, %v", usual, err, bare, bareErr)
	}
}
