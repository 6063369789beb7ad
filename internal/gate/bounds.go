package gate

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

var errBusy = errors.New("the gate holds too many bytes")

// A meter charges to the gate the room that is set aside for one request's body.
type meter struct {
	io.ReadCloser
	held          *atomic.Int64
	read, charged int64
	refused       bool
}

func (m *meter) Read(p []byte) (int, error) {
	if more := m.read + int64(len(p)) - m.charged; more > 0 && !m.refused {
		m.charged += more
		m.refused = m.held.Add(more) > heldBytes
	}
	if m.refused {
		return 0, errBusy
	}
	n, err := m.ReadCloser.Read(p)
	m.read += int64(n)
	return n, err
}

func (m *meter) release() { m.held.Add(-m.charged) }

// A pacedWriter gives up on a sender that stops reading.
type pacedWriter struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (w pacedWriter) WriteHeader(status int) {
	w.extend()
	w.ResponseWriter.WriteHeader(status)
}

func (w pacedWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

// extend fails only where there is no connection to time out.
func (w pacedWriter) extend() { _ = w.control.SetWriteDeadline(time.Now().Add(senderTimeout)) }

func (w pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// A watchedBody gives up on an agent that falls silent. The time between reads is not the agent's.
type watchedBody struct {
	io.ReadCloser
	silence *time.Timer
	timeout time.Duration
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.silence.Reset(b.timeout)
	defer b.silence.Stop()
	return b.ReadCloser.Read(p)
}
