package cmdline

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
)

const day = 24 * time.Hour

// Duration is a flag such as 90s, 168h, 7d or 1d12h. It is above zero.
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*)?$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	rest := string(text)
	if parts := leadingDays.FindStringSubmatch(rest); parts != nil {
		// Letting the library add up the hours leaves overflow to it too.
		rest = strings.Repeat(parts[1]+"h", 24) + parts[2]
	}
	parsed, err := time.ParseDuration(rest)
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a duration above zero, such as 90s, 15m, 168h or 7d", text)
	}
	*d = Duration(parsed)
	return nil
}

// Time is a flag that names a moment or a whole day: RFC 3339, the same with a space or without
// seconds or zone, a date, "now", or a Duration ago. With no zone it is in UTC, like all output.
type Time struct {
	first, last time.Time
	given       bool
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04",
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Time) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	var ago Duration
	if typed == "now" || ago.UnmarshalText([]byte(typed)) == nil && !strings.HasPrefix(typed, "+") {
		at := time.Now().Add(-time.Duration(ago))
		*t = Time{at, at, true}
		return nil
	}
	if date, err := time.Parse(time.DateOnly, typed); err == nil {
		*t = Time{date, date.Add(day - time.Nanosecond), true}
		return nil
	}
	joined := strings.ReplaceAll(strings.Replace(strings.ToUpper(typed), " ", "T", 1), " ", "")
	for _, layout := range timeLayouts {
		if at, err := time.Parse(layout, joined); err == nil {
			*t = Time{at, at, true}
			return nil
		}
	}
	return fmt.Errorf("%q is not a time such as 2027-01-15T12:00:00Z, a date such as 2027-01-15, or a while ago such as 90m or 7d", text)
}

// Or returns the moment, or the start of the day, or the fallback if the flag was not given.
func (t Time) Or(fallback time.Time) time.Time {
	if !t.given {
		return fallback
	}
	return t.first
}

// Start is the moment as the lower end of a range, or nil if the flag was not given.
func (t Time) Start() *timestamppb.Timestamp { return t.stamp(t.first) }

// End is the moment as the upper end of a range, which takes in the whole of a day.
func (t Time) End() *timestamppb.Timestamp { return t.stamp(t.last) }

func (t Time) stamp(at time.Time) *timestamppb.Timestamp {
	if !t.given {
		return nil
	}
	return timestamppb.New(at)
}
