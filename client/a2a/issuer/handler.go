package issuer

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"

	"github.com/replay-ledger/ledgerd/envelope"
)

// Config describes a delegated issuer.
type Config struct {
	Key *envelope.PrivateKey
	// ID is the name under which receivers pin the key. The default is the key's did:key.
	ID string
	// Authenticate says who made a request, and what they may have signed. See [Tokens].
	Authenticate func(*http.Request) (Grant, bool)
}

type handler struct {
	Config
	description description
}

// NewHandler returns a delegated issuer, which may be mounted at any path. That URL is its
// acquisition URL: GET returns the description, and POST signs a digest. A GET of jwks.json below
// it returns the public keys alone.
func NewHandler(cfg Config) (http.Handler, error) {
	if cfg.Key == nil || cfg.Authenticate == nil {
		return nil, errors.New("an issuer needs both Key and Authenticate")
	}
	public := cfg.Key.Public()
	cfg.ID = cmp.Or(cfg.ID, public.DID())
	profiles := []envelope.Profile{envelope.JWS}
	if cfg.ID == public.DID() && public.Algorithm() == envelope.Ed25519 {
		profiles = append(profiles, envelope.AgentGuild)
	}
	return &handler{Config: cfg, description: description{
		Protocol: protocol, Issuer: cfg.ID, Profiles: profiles, Authentication: "bearer",
		Instructions: "POST a JSON object with recipient, purpose, messageId and payloadDigest to this URL, " +
			"with your credential. The answer's member envelope goes into the message's metadata.",
		JWKS: keySet{Keys: []envelope.JWK{public.JWK()}},
	}}, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodPost:
		h.serveIssue(w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD, POST")
		respond(w, http.StatusMethodNotAllowed, answer{Error: "use GET for the description, and POST for an envelope"})
	case path.Base(r.URL.Path) == "jwks.json":
		respond(w, http.StatusOK, h.description.JWKS)
	default:
		respond(w, http.StatusOK, h.description)
	}
}

func (h *handler) serveIssue(w http.ResponseWriter, r *http.Request) {
	signed, problem := h.issue(r)
	if problem == nil {
		respond(w, http.StatusOK, answer{Envelope: signed})
		return
	}
	if problem.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	respond(w, problem.Status, answer{Error: problem.Detail})
}

func (h *handler) issue(r *http.Request) ([]byte, *Error) {
	grant, known := h.Authenticate(r)
	if !known {
		return nil, &Error{http.StatusUnauthorized, "the credential is missing or not known"}
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	if len(body) > maxBodyBytes {
		return nil, &Error{http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is over the limit of %d bytes", maxBodyBytes)}
	}
	var asked wireRequest
	if err == nil {
		// An unknown member may be a condition that the caller believes will be signed.
		err = json.Unmarshal(body, &asked, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return nil, &Error{http.StatusBadRequest, "the request cannot be read: " + err.Error()}
	}
	request, err := asked.decode()
	if err != nil {
		return nil, &Error{http.StatusBadRequest, err.Error()}
	}
	if err := grant.admit(&request); err != nil {
		return nil, &Error{http.StatusForbidden, err.Error()}
	}
	signed, err := Local{Key: h.Key, ID: h.ID, Caller: grant.Caller}.Issue(r.Context(), request)
	if err != nil {
		return nil, &Error{http.StatusBadRequest, err.Error()}
	}
	return signed, nil
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// If this fails, the caller has gone.
	_ = json.MarshalWrite(w, body, jsontext.AllowInvalidUTF8(true))
}
