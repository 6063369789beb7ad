// Package console serves the auditor's web page from files embedded in the binary. The page is one
// more client of the public API: this package holds no data and checks no token.
//
// The script, style sheet and licence notice in static are built from web, with "npm run build".
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed static
var static embed.FS

// contentSecurityPolicy lets the page run only its own files and call only its own origin. With no
// Trusted Types policy allowed, the browser refuses every way of turning a string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the page at "/" and its files under "/console/". It claims no other path.
func Mount(mux *http.ServeMux) {
	mux.Handle("GET /{$}", serveFile("index.html", "text/html; charset=utf-8"))
	// The types are spelt out because the host's own table may be wrong, and nosniff makes that fatal.
	for name, contentType := range map[string]string{
		"console.js":   "text/javascript; charset=utf-8",
		"console.css":  "text/css; charset=utf-8",
		"icon.svg":     "image/svg+xml",
		"licenses.txt": "text/plain; charset=utf-8",
	} {
		mux.Handle("GET /console/"+name, serveFile(name, contentType))
	}
}

func serveFile(name, contentType string) http.HandlerFunc {
	content, err := static.ReadFile(path.Join("static", name))
	if err != nil {
		panic(err) // the binary was built without one of its own files
	}
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	return func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Type", contentType)
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		// Browsers ask each time, so an upgrade takes effect at the next load.
		h.Set("Cache-Control", "no-cache")
		h.Set("ETag", etag)
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	}
}
