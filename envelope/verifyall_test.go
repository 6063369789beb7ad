package envelope_test

import (
	"crypto/sha512"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"filippo.io/edwards25519"

	"github.com/replay-ledger/ledgerd/envelope"
)

// signWithWrongSign returns a signature whose R has the right y, and the other x.
func signWithWrongSign(t *testing.T, input string) []byte {
	expanded := sha512.Sum512(testSecret.Seed())
	secret, err := edwards25519.NewScalar().SetBytesWithClamping(expanded[:32])
	check(t, err)
	nonce, err := edwards25519.NewScalar().SetUniformBytes(expanded[:])
	check(t, err)
	commitment := new(edwards25519.Point).ScalarBaseMult(nonce).Bytes()
	commitment[31] ^= 0x80
	hash := sha512.Sum512(slices.Concat(commitment, testSecret[32:], []byte(input)))
	k, err := edwards25519.NewScalar().SetUniformBytes(hash[:])
	check(t, err)
	return append(commitment, k.MultiplyAdd(k, secret, nonce).Bytes()...)
}

func verifyAllLikeVerify(t *testing.T, f fixture, messages []string) []envelope.Verification {
	t.Helper()
	all := make([]envelope.Verification, len(messages))
	for i, message := range messages {
		all[i] = envelope.Verification{Receiver: f.receiver, Message: []byte(message), Extensions: f.header()}
	}
	envelope.VerifyAll(all)
	for i, got := range all {
		alone, err := f.receiver.Verify(got.Message, got.Extensions, "")
		if !reflect.DeepEqual(got.Verdict, alone) || !reflect.DeepEqual(got.Err, err) {
			t.Errorf("message %d: got %+v, %v; alone it gets %+v, %v", i, got.Verdict, got.Err, alone, err)
		}
	}
	return all
}

// numbered returns enough messages to earn the key its table.
func (f fixture) numbered(t *testing.T) (messages []string) {
	for i := range 70 {
		messages = append(messages, f.sign(t, replace(t, order, "17", fmt.Sprint(i)), goodClaims()))
	}
	return messages
}

func TestVerifyAllAgreesWithVerify(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture) {
		messages := f.numbered(t)
		all := verifyAllLikeVerify(t, f, append(messages, replace(t, messages[0], "ship", "drop"), order, "{", strings.Repeat("[", 200)))
		want(t, all[len(messages)-1].Verdict, "")
		want(t, all[len(messages)].Verdict, envelope.PayloadMismatch)
		wantError(t, all[len(all)-1].Err, "nesting")
	})
}

func TestVerifyAllRefusesTheWrongSignAndNothingBesideIt(t *testing.T) {
	f := newFixture(t, envelope.JWS, envelope.Ed25519)
	messages := f.numbered(t)
	value, err := envelope.Extract([]byte(messages[50]), f.receiver.MetadataKey)
	check(t, err)
	input := string(value[1:strings.LastIndexByte(string(value), '.')])
	messages[50] = f.attach(t, messages[50], `"`+input+"."+b64(signWithWrongSign(t, input))+`"`)
	for i, got := range verifyAllLikeVerify(t, f, messages) {
		if i == 50 {
			want(t, got.Verdict, envelope.BadSignature)
		} else {
			want(t, got.Verdict, "")
		}
	}
}
