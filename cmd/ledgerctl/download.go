package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/replay-ledger/ledgerd/internal/rpc"
)

// download copies a stream's chunks to w. It fails unless they come to the total that the node
// announced, as measure reads it from each chunk.
func download[Chunk interface{ GetData() []byte }](stream rpc.Stream[Chunk], w io.Writer, result *saved, unit string, measure func(Chunk) (done, total uint64)) error {
	bar := progress(unit)
	defer bar.Clear()
	var done, total uint64
	err := rpc.Each(stream, func(chunk Chunk) error {
		if _, err := w.Write(chunk.GetData()); err != nil {
			return err
		}
		result.Bytes += uint64(len(chunk.GetData()))
		done, total = measure(chunk)
		bar.Set(done, total)
		return nil
	})
	switch {
	case err != nil:
		return err
	case result.Bytes == 0:
		return errors.New("the node sent nothing")
	case done != total:
		return fmt.Errorf("the node sent %d of %d %s", done, total, unit)
	}
	return nil
}
