package provenance

import (
	"encoding/binary"
	"fmt"
)

// Stored values are runs of varints, ids and length-prefixed strings.

// appendNumbers adds one to each number, so that never takes a single byte.
func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, n+1)
	}
	return dst
}

func appendString(dst []byte, s string) []byte {
	return append(appendNumbers(dst, uint64(len(s))), s...)
}

// decoder reads a stored value. Past the end it returns zeros, and err says so.
type decoder struct {
	data  []byte
	short bool
}

func (d *decoder) more() bool { return len(d.data) > 0 && !d.short }

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.short = true
		return 0
	}
	d.data = d.data[size:]
	return n - 1
}

func (d *decoder) numbers(into ...*uint64) {
	for _, n := range into {
		*n = d.number()
	}
}

func (d *decoder) bytes(n uint64) []byte {
	if n > uint64(len(d.data)) {
		d.short = true
		return nil
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) id() (id subjectID) {
	copy(id[:], d.bytes(uint64(len(id))))
	return id
}

func (d *decoder) string() string { return string(d.bytes(d.number())) }

func (d *decoder) err(what string) error {
	if d.short {
		return fmt.Errorf("%w: %s is cut short", errDamaged, what)
	}
	return nil
}
