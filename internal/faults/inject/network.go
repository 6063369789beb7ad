package inject

import (
	"bytes"
	"context"
	"net"
	"slices"
	"time"
)

// heldChunks stands for a socket's buffer: a sender notices nothing until it is full.
const heldChunks = 128

// Dial connects to a peer through a link that the settings can cut in either direction.
func (w *World) Dial(ctx context.Context, address string) (net.Conn, error) {
	far, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	near, link := net.Pipe()
	go carry(far, link, func() bool { return slices.Contains(w.Settings().HoldSent, address) })
	go carry(link, far, func() bool { return slices.Contains(w.Settings().HoldReceived, address) })
	return near, nil
}

// carry copies one direction. As with TCP, what was sent still arrives after the sender has given
// up and closed, and the close comes after it.
func carry(to, from net.Conn, held func() bool) {
	chunks := make(chan []byte, heldChunks)
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			chunks <- bytes.Clone(buffer[:n])
			if err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for chunk := range chunks {
		for held() {
			time.Sleep(pollEvery)
		}
		if len(chunk) == 0 {
			continue
		}
		if _, err := to.Write(chunk); err != nil {
			to.Close() // which ends the other direction, and so the reader above
		}
	}
}
