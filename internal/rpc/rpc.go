// Package rpc holds what the server and its clients share in their use of Connect.
package rpc

import (
	"errors"
	"io"
	"net/http"

	"connectrpc.com/connect/v2"
	"connectrpc.com/connect/v2/connecthttp"
)

// Error gives err a code. Its text goes to the caller, and errors.Is still finds it.
func Error(code connect.Code, err error) *connect.Error {
	return connect.NewError(code, err.Error()).WithCause(err)
}

// Dial returns a client for the node at url. It asks for no compression, and takes an answer of any
// size, since a page of records can pass Connect's default limit.
func Dial(caller connecthttp.HTTPClient, url string) *connect.Client {
	return connect.NewClient(connecthttp.NewTransport(caller, url, connecthttp.WithCompressors(), connecthttp.WithReadMaxBytes(0)))
}

// ErrNeverRead says that a request reached no handler, so it may be sent again.
var ErrNeverRead = errors.New("the node dropped the connection before it had read the request")

// NeverRead recognizes net/http's own answer to a request of which it read only the start. A sound
// request gets it if the time for its header runs out just then, as when a node wakes from a pause.
func NeverRead(resp *http.Response) bool {
	return resp.Status == "400 Bad Request" && resp.Close && resp.Header.Get("Content-Type") == "text/plain; charset=utf-8"
}

// Stream is the client's end of an export or a backup.
type Stream[Part any] interface {
	Receive() (Part, error)
	Close() error
}

// Each hands every part of a stream to take, and then closes the stream.
func Each[Part any](stream Stream[Part], take func(Part) error) error {
	defer stream.Close()
	for {
		part, err := stream.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := take(part); err != nil {
			return err
		}
	}
}
