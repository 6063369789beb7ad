package interop

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"sync"
	"testing"
)

// A tap is the network between a caller and an agent. It keeps the POSTs that cross it, and may
// change them.
type tap struct {
	url string

	mu     sync.Mutex
	target *url.URL
	faults faults
	posts  []string
}

// Faults are what a tap does to traffic. Each is optional.
type faults struct {
	request func(header http.Header, body []byte) []byte
	// response and card may change an answer, or return an error to lose it.
	response, card func(*http.Response) error
}

func newTap(t *testing.T) *tap {
	p := new(tap)
	p.url = listen(t, p)
	return p
}

func (p *tap) connect(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = must(url.Parse(target))
}

// during applies faults while send runs, and returns the bodies that the caller posted.
func (p *tap) during(f faults, send func()) []string {
	swap := func(f faults) (posts []string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		posts, p.posts, p.faults = p.posts, nil, f
		return posts
	}
	swap(f)
	send()
	return swap(faults{})
}

func (p *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	proxy := httputil.NewSingleHostReverseProxy(p.target)
	proxy.ModifyResponse = p.faults.card
	if r.Method == http.MethodPost {
		p.posts, proxy.ModifyResponse = append(p.posts, string(body)), p.faults.response
		if p.faults.request != nil {
			body = p.faults.request(r.Header, body)
		}
	}
	p.mu.Unlock()
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy.ServeHTTP(w, r)
}

func replacing(old, with string) faults {
	return faults{request: func(_ http.Header, body []byte) []byte { return bytes.Replace(body, []byte(old), []byte(with), 1) }}
}

func dropExtensions(header http.Header) {
	header.Del("A2A-Extensions")
	header.Del("X-A2A-Extensions")
}

// editingCard replaces one whole string on the card.
func editingCard(old, with string) faults {
	return faults{card: func(resp *http.Response) error {
		rewrite(resp, func(card []byte) []byte {
			return bytes.ReplaceAll(card, []byte(strconv.Quote(old)), []byte(strconv.Quote(with)))
		})
		return nil
	}}
}

// rewrite changes a response's body, and returns the new one.
func rewrite(resp *http.Response, change func([]byte) []byte) []byte {
	defer resp.Body.Close()
	body := change(must(io.ReadAll(resp.Body)))
	resp.Header.Del("Content-Length")
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body
}
