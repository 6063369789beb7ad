package cmdline_test

import (
	"testing"
	"time"

	"github.com/replay-ledger/ledgerd/internal/cmdline"
)

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	noon := time.Date(2027, 1, 15, 12, 0, 0, 0, time.UTC)
	var flag cmdline.Time
	for _, typed := range []string{"2027-01-15T12:00:00Z", "2027-01-15t12:00z", " 2027-01-15 12:00 ", "2027-01-15 13:00:00 +0100", "2027-01-15T17:30+05:30"} {
		if err := flag.UnmarshalText([]byte(typed)); err != nil || !flag.Start().AsTime().Equal(noon) || !flag.End().AsTime().Equal(noon) {
			t.Errorf("%q is %v: %v", typed, flag, err)
		}
	}
	err := flag.UnmarshalText([]byte("2027-01-15"))
	if err != nil || noon.Sub(flag.Start().AsTime()) != 12*time.Hour || flag.End().AsTime().Sub(noon) != 12*time.Hour-1 {
		t.Errorf("a date is %v: %v", flag, err)
	}
	before := time.Now()
	err = flag.UnmarshalText([]byte("1d12h"))
	if now := flag.Start().AsTime().Add(36 * time.Hour); err != nil || now.Before(before) || now.After(time.Now()) {
		t.Errorf("a while ago is %v: %v", flag, err)
	}
}

func TestWhatCouldMeanTwoTimesIsRefused(t *testing.T) {
	for _, typed := range []string{"01/02/2027", "+1h", "-1h", "17", "2027-01-15 12:00 EST", "2027-02-30", ""} {
		if err := new(cmdline.Time).UnmarshalText([]byte(typed)); err == nil {
			t.Errorf("%q was taken", typed)
		}
	}
}
