package inbound

import (
	"bytes"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/replay-ledger/ledgerd/internal/limit"
)

const (
	// bodyBytes leaves room around the largest Message.
	bodyBytes = limit.MessageBytes + 1<<20
	// A Content-Length is believed as far as trustedLength, once earnestBytes have really come.
	earnestBytes  = 64 << 10
	trustedLength = 2 << 20
)

// overrides are headers by which some servers let a request stand for another.
var overrides = []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL", "X-Rewrite-URL"}

// Read classifies an HTTP request. It returns the request to pass on if [Receiver.Judge] agrees: a
// copy with the same body, whose header the caller may change.
func (r *Receiver) Read(req *http.Request) (*http.Request, *Call) {
	req = req.WithContext(req.Context())
	req.Header = req.Header.Clone()
	c := &Call{Binding: REST, wantsJSON: strings.Contains(strings.Join(req.Header.Values("Accept"), ","), "application/json")}
	c.activated = listExtensions(req.Header.Values)
	if c.problem = c.readHTTP(req, r.config.OpenPaths); c.problem == nil {
		// Nothing could be checked on a connection that has changed protocol. A server may ignore
		// the offer, which some clients make on every request.
		req.Header.Del("Upgrade")
	}
	return req, c
}

func (c *Call) readHTTP(req *http.Request, openPaths []string) *Refusal {
	op, isREST := route(req.Method, req.URL.Path)
	if !isREST && req.Method == http.MethodPost {
		c.Binding = JSONRPC
	}
	body, problem := readBody(req)
	if problem == nil {
		problem = checkHead(req, len(body) > 0)
	}
	switch {
	case problem != nil:
		return problem
	case len(body) > 0 && req.Method != http.MethodPost:
		return unrecognised(http.StatusBadRequest, "only a POST may have a body")
	case c.Binding == JSONRPC:
		problem = c.readJSONRPC(body)
	case op.kind == Send:
		problem = c.readRESTSend(op, req, body)
	case isREST:
		if problem = checkTaskBody(body); problem == nil {
			c.is(op)
		}
	case req.Method == http.MethodOptions, isRead(req.Method) && slices.Contains(openPaths, req.URL.Path):
		c.Kind = Other
	default:
		return unrecognised(http.StatusNotFound, "the method and path are not those of an A2A call")
	}
	if problem != nil || c.Kind != Send {
		return problem
	}
	return c.settleVersion(req)
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// readBody reads the body, and leaves it to be read again.
func readBody(req *http.Request) ([]byte, *Refusal) {
	if req.Body == nil || req.Body == http.NoBody {
		return nil, nil
	}
	tooLong := tooLarge(&limit.Error{What: "the request", Max: bodyBytes, Unit: "bytes"})
	if req.ContentLength > bodyBytes {
		return nil, tooLong
	}
	body, err := ReadUpTo(req.Body, req.ContentLength, bodyBytes+1)
	if err != nil || body.Len() > bodyBytes {
		req.Body = io.NopCloser(io.MultiReader(body, req.Body))
		if err != nil {
			return nil, unrecognised(http.StatusBadRequest, "the body could not be read to its end")
		}
		return nil, tooLong
	}
	// From here the length is known, so there is one way to frame the body and no room for trailers.
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body.Bytes())), int64(body.Len())
	req.TransferEncoding, req.Trailer = nil, nil
	return body.Bytes(), nil
}

// ReadUpTo reads at most this many bytes of a body that declares a length, or -1.
func ReadUpTo(source io.Reader, declared, most int64) (*bytes.Buffer, error) {
	declared = min(max(declared, 0), trustedLength)
	body := bytes.NewBuffer(make([]byte, 0, min(declared, earnestBytes)+bytes.MinRead))
	n, err := body.ReadFrom(io.LimitReader(source, earnestBytes))
	if err == nil && n == earnestBytes {
		body.Grow(int(max(declared-n, 0)) + bytes.MinRead)
		_, err = body.ReadFrom(io.LimitReader(source, most-n))
	}
	return body, err
}

// checkHead refuses whatever, outside the body, a server might read otherwise than we do.
func checkHead(req *http.Request, hasBody bool) *Refusal {
	for name := range req.Header {
		if override := spelling(name, overrides); override != "" {
			return unrecognised(http.StatusBadRequest, "the %s header is not allowed", override)
		}
	}
	if req.URL.RawQuery != "" {
		for name := range req.URL.Query() {
			name, _, _ = strings.Cut(strings.ReplaceAll(name, "[", "."), ".")
			if known := spelling(name, []string{"method", "params", "message", "request"}); known != "" {
				return unrecognised(http.StatusBadRequest, "the query may not name a %s", known)
			}
		}
	}
	if problem := checkPath(req); problem != nil || !hasBody {
		return problem
	}
	if coding := strings.Join(req.Header.Values("Content-Encoding"), ","); coding != "" && !strings.EqualFold(coding, "identity") {
		return unrecognised(http.StatusUnsupportedMediaType, "the body may not be compressed")
	}
	media, params, err := mime.ParseMediaType(strings.Join(req.Header.Values("Content-Type"), ","))
	if charset := params["charset"]; err != nil || media != "application/json" && media != "application/a2a+json" ||
		charset != "" && !strings.EqualFold(charset, "utf-8") {
		return unrecognised(http.StatusUnsupportedMediaType, "the body must be application/json or application/a2a+json, in UTF-8")
	}
	return nil
}

func checkPath(req *http.Request) *Refusal {
	p := req.URL.Path
	if clean := path.Clean(p); p != "" && p != clean && (p != clean+"/" || clean == "/") ||
		strings.ContainsFunc(p, func(r rune) bool { return r < ' ' || r == ';' || r == '\\' }) {
		return unrecognised(http.StatusBadRequest, "the path has an empty or dot segment, or a character that routers read differently")
	}
	if op, _ := route(req.Method, p); strings.Contains(strings.ToLower(p), "/message:") &&
		(op.kind != Send && req.Method != http.MethodOptions || !strings.HasSuffix(req.URL.EscapedPath(), "/"+path.Base(p))) {
		return unrecognised(http.StatusNotFound, "a message is sent by POST to a path that ends in exactly /message:send or /message:stream")
	}
	return nil
}

// listExtensions returns the URIs under each spelling of the extensions header.
func listExtensions(lines func(name string) []string) map[string][]string {
	listed := map[string][]string{}
	for _, name := range []string{ExtensionsHeader, extensionsHeader03} {
		for _, line := range lines(name) {
			for uri := range strings.SplitSeq(line, ",") {
				if uri = strings.Trim(uri, " \t"); uri != "" {
					listed[name] = append(listed[name], uri)
				}
			}
		}
	}
	return listed
}

// SplitExtensions gives each activated URI a header line of its own, which is all that a2a-go reads.
func (c *Call) SplitExtensions(header http.Header) {
	for name, uris := range c.activated {
		header[http.CanonicalHeaderKey(name)] = slices.Clone(uris)
	}
}

// settleVersion makes the version header say what the call's form says. An SDK refuses a call on
// which they differ, and takes a missing header for 0.3.
func (c *Call) settleVersion(req *http.Request) *Refusal {
	stated := req.Header.Values(versionHeader)
	if len(stated) == 0 && req.URL.RawQuery != "" {
		stated = req.URL.Query()[versionHeader]
	}
	if problem := c.checkVersion(stated); problem != nil {
		return problem
	}
	req.Header.Set(versionHeader, c.Version)
	return nil
}

func (c *Call) checkVersion(stated []string) *Refusal {
	if len(stated) > 1 || len(stated) == 1 && stated[0] != "" && MinorVersion(stated[0]) != c.Version {
		return unsupported(wrongVersion, "the call has the form of A2A %s, and its %s header says otherwise", c.Version, versionHeader)
	}
	return nil
}

// MinorVersion cuts the patch number off a protocol version.
func MinorVersion(version string) string {
	if strings.Count(version, ".") == 2 {
		return version[:strings.LastIndexByte(version, '.')]
	}
	return version
}
