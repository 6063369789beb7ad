package edtable

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"math/big"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"filippo.io/edwards25519"
)

func randomBytes(random *rand.ChaCha8, n int) []byte {
	b := make([]byte, n)
	_, _ = random.Read(b)
	return b
}

func scalarOf(wide []byte) *edwards25519.Scalar {
	s, err := edwards25519.NewScalar().SetUniformBytes(append(slices.Clone(wide), make([]byte, 64-len(wide))...))
	if err != nil {
		panic(err)
	}
	return s
}

func littleEndian(n *big.Int) []byte {
	b := n.FillBytes(make([]byte, 32))
	slices.Reverse(b)
	return b
}

var (
	groupOrder, _ = new(big.Int).SetString("7237005577332262213973186563042994240857116359379907606001950938285454250989", 10)
	fieldPrime    = new(big.Int).Sub(new(big.Int).Lsh(big.NewInt(1), 255), big.NewInt(19))
)

func plus(n *big.Int, small int64) []byte {
	return littleEndian(new(big.Int).Add(n, big.NewInt(small)))
}

// smallOrder returns the eight points whose order divides eight.
func smallOrder() []*edwards25519.Point {
	minusOne := scalarOf(plus(groupOrder, -1))
	for y := int64(2); ; y++ {
		p, err := new(edwards25519.Point).SetBytes(littleEndian(big.NewInt(y)))
		if err != nil {
			continue
		}
		p.Add(p, new(edwards25519.Point).ScalarMult(minusOne, p)) // leaves only the small component
		points := []*edwards25519.Point{edwards25519.NewIdentityPoint()}
		for i := range 7 {
			points = append(points, new(edwards25519.Point).Add(points[i], p))
		}
		if points[4].Equal(points[0]) == 0 {
			return points
		}
	}
}

// spellings returns every encoding that decodes to p: with y + the prime, and with the sign of 0.
func spellings(p *edwards25519.Point) [][]byte {
	all := [][]byte{p.Bytes()}
	candidates := [][]byte{plus(fieldPrime, -1), littleEndian(big.NewInt(1)), plus(fieldPrime, 0), plus(fieldPrime, 1)}
	for _, candidate := range candidates {
		for _, sign := range []byte{0, 0x80} {
			encoded := slices.Clone(candidate)
			encoded[31] |= sign
			if q, err := new(edwards25519.Point).SetBytes(encoded); err == nil && q.Equal(p) == 1 && !bytes.Equal(encoded, all[0]) {
				all = append(all, encoded)
			}
		}
	}
	return all
}

// signAs signs with the secret a and the nonce r, whatever points the two encodings name.
func signAs(a, r *edwards25519.Scalar, public, commitment, message []byte) []byte {
	k := sha512.Sum512(slices.Concat(commitment, public, message))
	return slices.Concat(commitment, edwards25519.NewScalar().MultiplyAdd(scalarOf(k[:]), a, r).Bytes())
}

func agree(t *testing.T, minusA *table, public, message, signature []byte) bool {
	t.Helper()
	want := ed25519.Verify(public, message, signature)
	verify := func(g *Group) bool {
		return minusA != nil && verifyWithTable(minusA, (*[32]byte)(public), message, signature, g)
	}
	var grouped bool
	Together(func(g *Group) { grouped = verify(g) })
	if alone := verify(nil); alone != want || grouped != want {
		t.Fatalf("got %v alone and %v in a group, crypto/ed25519 says %v: key %x, message %x, signature %x",
			alone, grouped, want, public, message, signature)
	}
	return want
}

func TestAgreesOnHonestAndDamagedSignatures(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for range 4 {
		secret := ed25519.NewKeyFromSeed(randomBytes(random, 32))
		public := []byte(secret[32:])
		minusA := keyTable((*[32]byte)(public))
		for bit := range 512 {
			message := randomBytes(random, bit)
			signature := ed25519.Sign(secret, message)
			if !agree(t, minusA, public, message, signature) {
				t.Fatal("an honest signature failed")
			}
			signature[bit/8] ^= 1 << (bit % 8)
			agree(t, minusA, public, message, signature)
		}
		signature := ed25519.Sign(secret, nil)
		s := slices.Clone(signature[32:])
		slices.Reverse(s)
		unreduced := slices.Concat(signature[:32], littleEndian(new(big.Int).Add(new(big.Int).SetBytes(s), groupOrder)))
		for _, bad := range [][]byte{nil, signature[:63], append(signature, 0), unreduced} {
			if agree(t, minusA, public, nil, bad) {
				t.Fatalf("accepted %x", bad)
			}
		}
	}
}

// Implementations of Ed25519 differ on points of small and mixed order, and on their other encodings.
func TestAgreesOnEdgePoints(t *testing.T) {
	type point struct {
		log     *edwards25519.Scalar
		encoded []byte
	}
	var points []point
	for _, log := range []*edwards25519.Scalar{scalarOf(nil), scalarOf([]byte("some scalar that is not small..."))} {
		for _, small := range smallOrder() {
			p := new(edwards25519.Point).ScalarBaseMult(log)
			for _, encoded := range spellings(p.Add(p, small)) {
				points = append(points, point{log, encoded})
			}
		}
	}
	if len(points) != 14+8 {
		t.Fatalf("%d encodings, want 14 of small order and 8 others", len(points))
	}
	outcomes := map[bool]int{}
	for _, a := range points {
		minusA := keyTable((*[32]byte)(a.encoded))
		for _, r := range points {
			for message := range byte(6) {
				outcomes[agree(t, minusA, a.encoded, []byte{message}, signAs(a.log, r.log, a.encoded, r.encoded, []byte{message}))]++
			}
		}
	}
	if outcomes[true] < 100 || outcomes[false] < 100 {
		t.Fatalf("the cases are one-sided: %v", outcomes)
	}
}

// With the identity as the key, (S·B, S) is valid for any reduced S, so S can sit on each edge
// of the digit recoding.
func TestAgreesOnEdgeScalars(t *testing.T) {
	public := edwards25519.NewIdentityPoint().Bytes()
	minusA := keyTable((*[32]byte)(public))
	valid := func(s []byte) bool {
		return agree(t, minusA, public, nil, slices.Concat(new(edwards25519.Point).ScalarBaseMult(scalarOf(s)).Bytes(), s))
	}
	for _, fill := range []byte{0, 1, 0x7f, 0x80, 0x81, 0xff} {
		for n := range 32 {
			for _, first := range []byte{0, 0x7f, 0x80, 0xff} {
				s := append(bytes.Repeat([]byte{fill}, n), make([]byte, 32-n)...)
				s[0], s[31] = first, fill&0x0f
				if !valid(s) {
					t.Fatalf("S = %x failed", s)
				}
			}
		}
	}
	if !valid(plus(groupOrder, -1)) || valid(plus(groupOrder, 0)) || valid(plus(groupOrder, 1)) || valid(bytes.Repeat([]byte{0xff}, 32)) {
		t.Fatal("S is not held below the group's order")
	}
}

// The holder of a key can sign with R negated. Then only the check that a Group puts off fails.
func TestAGroupFindsTheWrongSignAnywhere(t *testing.T) {
	const size = 9
	a := scalarOf([]byte("the secret"))
	public := new(edwards25519.Point).ScalarBaseMult(a).Bytes()
	minusA := keyTable((*[32]byte)(public))
	for wrong := range size + 1 {
		var signatures [size][]byte
		var got, want [size]bool
		for i := range signatures {
			r := scalarOf([]byte{byte(i + 1), byte(wrong)})
			commitment := new(edwards25519.Point).ScalarBaseMult(r).Bytes()
			if want[i] = i != wrong; !want[i] {
				commitment[31] ^= 0x80
			}
			signatures[i] = signAs(a, r, public, commitment, nil)
			agree(t, minusA, public, nil, signatures[i])
		}
		passes := 0
		Together(func(g *Group) {
			passes++
			for i, signature := range signatures {
				got[i] = verifyWithTable(minusA, (*[32]byte)(public), nil, signature, g)
				if verifyWithTable(minusA, (*[32]byte)(public), []byte("forged"), signature, g) {
					t.Fatal("a forgery was not refused at once")
				}
			}
		})
		if got != want || (passes == 1) != (wrong == size) {
			t.Fatalf("got %v in %d passes, want %v", got, passes, want)
		}
	}
}

func FuzzAgrees(f *testing.F) {
	small := smallOrder()
	f.Add([]byte("secret"), []byte("nonce"), []byte("message"), uint8(0), uint8(0), []byte{})
	f.Add([]byte{}, []byte{}, []byte{}, uint8(12), uint8(4), []byte{0, 0, 1})
	f.Fuzz(func(t *testing.T, secret, nonce, message []byte, keyTwist, nonceTwist uint8, damage []byte) {
		twisted := func(seed []byte, twist uint8) (*edwards25519.Scalar, []byte) {
			log := scalarOf(seed[:min(len(seed), 64)])
			p := new(edwards25519.Point).ScalarBaseMult(log)
			all := spellings(p.Add(p, small[twist%8]))
			return log, all[int(twist/8)%len(all)]
		}
		a, public := twisted(secret, keyTwist)
		r, commitment := twisted(nonce, nonceTwist)
		both := append(signAs(a, r, public, commitment, message), public...)
		agree(t, keyTable((*[32]byte)(public)), public, message, both[:64])
		for i, b := range damage {
			both[i%len(both)] ^= b
		}
		agree(t, keyTable((*[32]byte)(both[64:])), both[64:], message, both[:64])
	})
}

type signedBy struct {
	key       *Key
	signature []byte
}

func newSigned(seed byte) signedBy {
	secret := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, 32))
	return signedBy{NewKey([32]byte(secret[32:])), ed25519.Sign(secret, nil)}
}

func (c *cache) use(t *testing.T, rounds int, keys ...signedBy) {
	for range rounds {
		for _, s := range keys {
			if !c.verify(s.key, nil, s.signature, nil) || c.verify(s.key, []byte("forged"), s.signature, nil) {
				t.Error("wrong answer")
			}
		}
	}
}

func (c *cache) holds(keys ...signedBy) (held []bool) {
	for _, s := range keys {
		_, ok := c.entries.Load(s.key.public)
		held = append(held, ok)
	}
	return held
}

func TestTablesGoToBusyKeysWithinTheBound(t *testing.T) {
	c := &cache{capacity: 2, warmUp: 4}
	keys := []signedBy{newSigned(1), newSigned(2), newSigned(3)}
	expect := func(why string, want ...bool) {
		t.Helper()
		if got := c.holds(keys...); !slices.Equal(got, want) {
			t.Fatalf("%s: tables %v, want %v", why, got, want)
		}
	}
	c.use(t, 3, keys...)
	expect("forgeries do not warm a key up", false, false, false)
	for range 20 {
		c.use(t, 1, keys...)
		expect("busy keys keep their tables", true, true, false)
	}
	c.use(t, 8, keys[1:]...)
	expect("an idle key gives way", false, true, true)
}

func TestCacheIsSafeForConcurrentUse(t *testing.T) {
	c := &cache{capacity: 2, warmUp: 4}
	keys := []signedBy{newSigned(1), newSigned(2), newSigned(3), newSigned(4)}
	var group sync.WaitGroup
	for i := range keys {
		group.Go(func() {
			c.use(t, 10, keys[i])
			c.use(t, 10, keys...)
		})
	}
	group.Wait()
	if held := slices.DeleteFunc(c.holds(keys...), func(held bool) bool { return !held }); len(held) > c.capacity {
		t.Fatalf("%d tables", len(held))
	}
}

func BenchmarkVerify(b *testing.B) {
	random := rand.NewChaCha8([32]byte{3})
	secret := ed25519.NewKeyFromSeed(randomBytes(random, 32))
	var messages, signatures [512][]byte
	for i := range messages {
		messages[i] = randomBytes(random, 600)
		signatures[i] = ed25519.Sign(secret, messages[i])
	}
	key := NewKey([32]byte(secret[32:]))
	b.Run("table", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			key.Verify(messages[i%512], signatures[i%512], nil)
		}
	})
	b.Run("plain", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			ed25519.Verify(key.public[:], messages[i%512], signatures[i%512])
		}
	})
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			keyTable(&key.public)
		}
	})
}
