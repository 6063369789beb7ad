package provenance

import "testing"

func FuzzPageToken(f *testing.F) {
	const logSize = 1000
	question := subjectID{1}
	f.Add(token{question, logSize, 7, never}.String())
	f.Add(token{question, logSize + 1, 7, 0}.String())
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseToken(text, question, logSize)
		if err != nil {
			return
		}
		if again, err := parseToken(parsed.String(), question, logSize); err != nil || again != parsed || parsed.size > logSize {
			t.Errorf("%q gave %+v, and then %+v, %v", text, parsed, again, err)
		}
	})
}
