package system

import (
	"bytes"
	"context"
	"net"
	"time"
)

// Delay starts a TCP proxy on loopback that adds a round-trip time, and returns its address. It
// delays bytes without limiting their rate, as distance does. It stops when ctx ends.
func Delay(ctx context.Context, target string, roundTrip time.Duration) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go relay(near, far, roundTrip/2)
			go relay(far, near, roundTrip/2)
		}
	}()
	return listener.Addr().String(), nil
}

func relay(from, to net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	go func() {
		defer to.Close()
		for c := range inFlight {
			time.Sleep(time.Until(c.due))
			if _, err := to.Write(c.data); err != nil {
				from.Close() // which ends the reads, and so this loop
			}
		}
	}()
	defer close(inFlight)
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
	}
}
