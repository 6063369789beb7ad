package edtable

import (
	"filippo.io/edwards25519"
	"filippo.io/edwards25519/field"
)

// A scalar is written in 32 signed digits of base 256, each from -128 to 127.
const (
	digits   = 32
	maxDigit = 128
)

// A table holds d·256^i·P at [i][d-1], so that any multiple of P is a sum of at most 32 entries,
// with no doubling. It takes 480 KiB.
type table [digits][maxDigit]addend

// An addend is the affine point (x, y), in the form that is cheapest to add.
type addend struct{ yPlusX, yMinusX, xy2d field.Element }

// twoD is twice the curve's constant d = -121665/121666.
var twoD = func() *field.Element {
	one := new(field.Element).One()
	d := new(field.Element).Invert(new(field.Element).Mult32(one, 121666))
	return d.Negate(d.Mult32(d, 2*121665))
}()

func newTable(p *edwards25519.Point) *table {
	t := new(table)
	unit := new(edwards25519.Point).Set(p)
	var row [maxDigit]edwards25519.Point
	for i := range t {
		row[0].Set(unit)
		for d := 1; d < maxDigit; d++ {
			row[d].Add(&row[d-1], unit)
		}
		toAddends(&t[i], &row)
		unit.Double(&row[maxDigit-1])
	}
	return t
}

// toAddends divides each point by its Z, which is never zero.
func toAddends(out *[maxDigit]addend, points *[maxDigit]edwards25519.Point) {
	var zInverses [maxDigit]field.Element
	for i := range points {
		_, _, z, _ := points[i].ExtendedCoordinates()
		zInverses[i] = *z
	}
	invertAll(zInverses[:])
	for i := range points {
		x, y, _, _ := points[i].ExtendedCoordinates()
		x.Multiply(x, &zInverses[i])
		y.Multiply(y, &zInverses[i])
		out[i].yPlusX.Add(y, x)
		out[i].yMinusX.Subtract(y, x)
		out[i].xy2d.Multiply(x.Multiply(x, y), twoD)
	}
}

// A sum is a point in extended coordinates: (x/z, y/z), with t = xy/z.
type sum struct{ x, y, z, t field.Element }

func (s *sum) setIdentity() {
	*s = sum{}
	s.y.One()
	s.z.One()
}

// addMultiple adds scalar·P, for the table's P. A reduced scalar is below 2^253, so its top
// digit leaves no carry.
func (s *sum) addMultiple(t *table, scalar *edwards25519.Scalar) {
	// Fetching all entries first lets their cache misses overlap.
	var terms [digits]addend
	var negative [digits]bool
	count, carry := 0, 0
	for i, b := range scalar.Bytes() {
		digit := int(b) + carry
		carry = (digit + maxDigit) >> 8
		if digit -= carry << 8; digit != 0 {
			terms[count], negative[count] = t[i][max(digit, -digit)-1], digit < 0
			count++
		}
	}
	for i := range count {
		s.add(&terms[i], negative[i])
	}
}

// add is the mixed addition of Hisil, Wong, Carter and Dawson (2008, section 3.1). On this curve
// it is complete: it holds for every pair of points, equal and small-order ones included.
func (s *sum) add(q *addend, negate bool) {
	var a, b, c, d, e, f, g, h field.Element
	plus, minus, dMinusC, dPlusC := &q.yPlusX, &q.yMinusX, &f, &g
	if negate {
		plus, minus, dMinusC, dPlusC = minus, plus, dPlusC, dMinusC
	}
	a.Multiply(a.Subtract(&s.y, &s.x), minus)
	b.Multiply(b.Add(&s.y, &s.x), plus)
	c.Multiply(&s.t, &q.xy2d)
	d.Add(&s.z, &s.z)
	e.Subtract(&b, &a)
	h.Add(&b, &a)
	dMinusC.Subtract(&d, &c)
	dPlusC.Add(&d, &c)
	s.x.Multiply(&e, &f)
	s.y.Multiply(&g, &h)
	s.z.Multiply(&f, &g)
	s.t.Multiply(&e, &h)
}

// encodesTo reports whether these 32 bytes are the point's one canonical encoding.
func (s *sum) encodesTo(encoded [32]byte, g *Group) bool {
	negative := int(encoded[31] >> 7)
	encoded[31] &= 0x7f
	var y field.Element
	if _, err := y.SetBytes(encoded[:]); err != nil || [32]byte(y.Bytes()) != encoded {
		return false
	}
	return y.Multiply(&y, &s.z).Equal(&s.y) == 1 && g.hasSign(&s.x, &s.z, negative)
}
