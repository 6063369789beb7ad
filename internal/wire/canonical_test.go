package wire

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/gowebpki/jcs"
)

// A message's digest must not depend on which side of largeOutlineBytes it falls.
func sameAtAnySize(t *testing.T, text []byte) {
	want, err := jcs.Transform(text)
	if err != nil {
		return
	}
	got, err := transform(append(bytes.Repeat([]byte{' '}, largeOutlineBytes), text...))
	if err != nil && !strings.Contains(err.Error(), "depth") || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("%q: got %q, %v; want %q", text, got, err, want)
	}
}

func TestNumbersAreWrittenAlikeAtAnySize(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	text := []byte("[0")
	for range 50_000 {
		if f := math.Float64frombits(rng.Uint64()); !math.IsNaN(f) && !math.IsInf(f, 0) {
			text = strconv.AppendFloat(append(text, ','), f, 'e', rng.IntN(25), 64)
		}
		text = fmt.Appendf(text, ",%de%d", rng.IntN(2000)-1000, rng.IntN(60)-30)
	}
	// Rounding may have pushed a number past the largest float, which would void the test.
	if _, err := jcs.Transform(append(text, ']')); err != nil {
		t.Fatal(err)
	}
	sameAtAnySize(t, append(text, ']'))
}

func FuzzCanonicalFormAtAnySize(f *testing.F) {
	f.Add([]byte(`[-0,-0.0,0e5,-1e-400,1E21,1e-7,0.000001,100000000000000000000,123456789012345678901234567890,5e-324]`))
	f.Add([]byte(`{"\ufb33":1,"\ud83d\ude00":2,"":3,"\u0000":{"b":[],"a":{}},"\u20ac":4,"aa":5,"a":6,"\uffff":7}`))
	f.Add([]byte(`["\/<>&\u2028\u007f\u001F\b\f\n\r\t\"\\\u00e9", true, null]`))
	f.Fuzz(sameAtAnySize)
}

func canonicalLikeJCS(t *testing.T, text []byte) {
	r := NewReader(text, Signed)
	value := r.Value()
	scalars := r.Scalars()
	if r.Close() != nil || text[value.Start] != '[' && text[value.Start] != '{' {
		return
	}
	want, err := jcs.Transform(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	for range 2 { // the second time, the outline is known
		got, err := Canonical(text, value, Span{}, scalars)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", text, got, err, want)
		}
		clear(got) // the result is the caller's own
	}
}

func TestNumbersThatAreLeftAloneAreCanonical(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	digits := func(n int) (text string) {
		for range n {
			text += string("0000123456789"[rng.IntN(13)])
		}
		return text
	}
	leftAlone := 0
	for range 30_000 {
		whole := []string{"0", "9" + digits(rng.IntN(17))}[rng.IntN(2)]
		fraction := []string{"", "." + strings.Repeat("0", rng.IntN(9)) + digits(1+rng.IntN(12)), "." + digits(1+rng.IntN(17))}[rng.IntN(3)]
		number := []string{"", "-"}[rng.IntN(2)] + whole + fraction
		canonicalLikeJCS(t, []byte("["+number+"]"))
		if isCanonical([]byte(number)) {
			leftAlone++
		}
	}
	if leftAlone < 10_000 || leftAlone > 20_000 {
		t.Errorf("%d numbers were left alone, so the cases are one-sided", leftAlone)
	}
}

func TestOutlinesThatShareASlotAreToldApart(t *testing.T) {
	for i := range 4 * len(shapes) {
		canonicalLikeJCS(t, fmt.Appendf(nil, `{"z%d":"last","a":%d}`, i%(2*len(shapes)), i))
	}
}

func FuzzStandIns(f *testing.F) {
	f.Add([]byte(`{"b":[0,-0,0.0,1.50,0.000001,0.0000001,1e2,-12.5,123456789012345],"a":"","c":"\/","d":true}`))
	f.Add([]byte("{\"\x7f0\":1,\"\":\"\\u007f1\"}"))
	f.Add([]byte("[" + strings.Repeat(`"s",7,`, fewScalars) + "null]"))
	f.Add([]byte(`[{}]`))
	f.Fuzz(canonicalLikeJCS)
}
