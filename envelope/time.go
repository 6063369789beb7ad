package envelope

import (
	"fmt"
	"time"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

// CheckTime judges an envelope's times against a clock, and returns "" if they are acceptable.
// A zero issuedAt counts as not given. Expiry has no leeway, since a key may be forgotten once it
// has expired; the two bounds in the future allow for an issuer's clock that runs ahead.
func CheckTime(issuedAt, validUntil, now time.Time, maxLifetime time.Duration) Reason {
	latestNow := now.Add(limit.ClockSkew)
	switch {
	case !validUntil.After(now):
		return Expired
	case !issuedAt.IsZero() && issuedAt.After(latestNow):
		return NotYetValid
	case validUntil.After(latestNow.Add(maxLifetime)):
		return LifetimeTooLong
	}
	return ""
}

// ExplainTime puts a reason that CheckTime gave into words. For any other reason it returns "".
func ExplainTime(reason Reason, issuedAt, validUntil, now time.Time, maxLifetime time.Duration) string {
	switch reason {
	case Expired:
		return fmt.Sprintf("the envelope expired at %s, and the time is %s; get a new envelope",
			formatTime(validUntil), formatTime(now))
	case NotYetValid:
		return fmt.Sprintf("the envelope was issued at %s, more than %s ahead of the time, %s; check the issuer's clock",
			formatTime(issuedAt), limit.ClockSkew, formatTime(now))
	case LifetimeTooLong:
		return fmt.Sprintf("the envelope is valid until %s, and the time is %s; the receiver's maxLifetime is %s",
			formatTime(validUntil), formatTime(now), maxLifetime)
	}
	return ""
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// parseTime reads RFC 3339, to the microsecond, which is what the ledger keeps.
func parseTime(text string) (time.Time, bool) {
	t, err := time.Parse(time.RFC3339, text)
	// time.Parse also takes a one-digit hour, and a comma before the fraction.
	ok := err == nil && text[len("2006-01-02T15")] == ':' && text[len("2006-01-02T15:04:05")] != ','
	return t.UTC().Truncate(time.Microsecond), ok
}
