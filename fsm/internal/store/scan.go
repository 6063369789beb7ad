package store

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"
)

// Scan visits the keys in [lower, upper) in order, until visit returns false or an error.
// A nil bound is open. The slices are valid only during the visit.
func Scan(db pebble.Reader, lower, upper []byte, visit func(key, value []byte) (bool, error)) (err error) {
	it, err := db.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, it.Close()) }()
	for it.First(); it.Valid(); it.Next() {
		value, err := it.ValueAndErr()
		if err != nil {
			return err
		}
		if more, err := visit(it.Key(), value); err != nil || !more {
			return err
		}
	}
	return nil
}
