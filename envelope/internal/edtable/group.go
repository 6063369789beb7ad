package edtable

import "filippo.io/edwards25519/field"

// A Group lets verifications share an inversion, which is a quarter of the cost of one.
//
// A signature holds if a computed point has the y and the sign of x that R spells. Only the sign
// needs the inversion, so a Group puts off that check alone. It takes the private key to make a
// signature that has the right y and the wrong sign.
type Group struct {
	x, z     []field.Element
	negative []int
}

// Together calls verifyAll, which must act on no answer that it gets with the Group. If one of
// those turns out wrong, verifyAll is called again with nil, and must replace them all.
func Together(verifyAll func(*Group)) {
	g := new(Group)
	if verifyAll(g); !g.holds() {
		verifyAll(nil)
	}
}

// hasSign reports whether x/z has the given sign. A Group says yes, and checks later.
func (g *Group) hasSign(x, z *field.Element, negative int) bool {
	if g == nil {
		var quotient field.Element
		return quotient.Multiply(x, quotient.Invert(z)).IsNegative() == negative
	}
	g.x, g.z, g.negative = append(g.x, *x), append(g.z, *z), append(g.negative, negative)
	return true
}

func (g *Group) holds() bool {
	invertAll(g.z)
	for i := range g.x {
		if g.x[i].Multiply(&g.x[i], &g.z[i]).IsNegative() != g.negative[i] {
			return false
		}
	}
	return true
}

// invertAll inverts elements, of which none is zero, with one inversion for them all.
func invertAll(elements []field.Element) {
	if len(elements) == 0 {
		return
	}
	before := make([]field.Element, len(elements)) // the product of the earlier ones
	product := new(field.Element).One()
	for i := range elements {
		before[i] = *product
		product.Multiply(product, &elements[i])
	}
	inverse := product.Invert(product)
	for i := len(elements) - 1; i >= 0; i-- {
		element := elements[i]
		elements[i].Multiply(inverse, &before[i])
		inverse.Multiply(inverse, &element)
	}
}
