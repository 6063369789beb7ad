package render

import "strings"

// A tainted answer is any that carries effective labels.
type tainted interface {
	GetLabels() []string
	GetIncomplete() bool
	GetAmbiguous() bool
}

// Taint words an answer's labels. It says "no labels" only when the ledger knows that there are none.
func Taint(t tainted) string {
	var words []string
	if labels := t.GetLabels(); len(labels) > 0 {
		words = append(words, "TAINTED ["+Names(labels)+"]")
	}
	if subject, ok := t.(interface{ GetKnown() bool }); ok && !subject.GetKnown() {
		words = append(words, "UNKNOWN")
	} else if t.GetIncomplete() {
		words = append(words, "INCOMPLETE")
	}
	if t.GetAmbiguous() {
		words = append(words, "AMBIGUOUS")
	}
	if len(words) == 0 {
		return "no labels"
	}
	return strings.Join(words, " ")
}
