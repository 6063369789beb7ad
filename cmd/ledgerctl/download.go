package main

import (
	"errors"
	"fmt"
	"io"

	"connectrpc.com/connect"
)

// download copies a stream's chunks to w. It fails unless they come to the total that the node
// announced, as measure reads it from each chunk.
func download[T any, Chunk interface {
	*T
	GetData() []byte
}](stream *connect.ServerStreamForClient[T], w io.Writer, result *saved, unit string, measure func(Chunk) (done, total uint64)) error {
	defer stream.Close()
	bar := progress(unit)
	defer bar.Clear()
	var done, total uint64
	for stream.Receive() {
		chunk := Chunk(stream.Msg())
		if _, err := w.Write(chunk.GetData()); err != nil {
			return err
		}
		result.Bytes += uint64(len(chunk.GetData()))
		done, total = measure(chunk)
		bar.Set(done, total)
	}
	switch {
	case stream.Err() != nil:
		return stream.Err()
	case result.Bytes == 0:
		return errors.New("the node sent nothing")
	case done != total:
		return fmt.Errorf("the node sent %d of %d %s", done, total, unit)
	}
	return nil
}
