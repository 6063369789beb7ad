package interop

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/replay-ledger/ledgerd/envelope"
	"github.com/replay-ledger/ledgerd/taint"
)

const envelopeSchema, taintSchema = "authorization-envelope", "data-taint"

func validate(schema, definition string, document []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return err
	}
	return jsonschema.NewCompiler().MustCompile("../../docs/spec/schemas/" + schema + ".json#/$defs/" + definition).Validate(value)
}

func validateEnvelope(profile envelope.Profile, message []byte) error {
	value := must(envelope.Extract(message, profile.Defaults().MetadataKey))
	if profile == envelope.AgentGuild {
		return validate(envelopeSchema, "agentGuild", value)
	}
	err := validate(envelopeSchema, "jws", value)
	for i, definition := range []string{"jwsHeader", "jwsPayload"} {
		if err == nil {
			part := strings.Split(strings.Trim(string(value), `"`), ".")[i]
			err = validate(envelopeSchema, definition, must(base64.RawURLEncoding.DecodeString(part)))
		}
	}
	return err
}

// member follows a path through JSON objects, and into the first element of any array.
func member(t *testing.T, document []byte, path ...string) []byte {
	t.Helper()
	for _, name := range path {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		ok(t, json.Unmarshal(document, &object))
		if document = object[name]; json.Unmarshal(document, &list) == nil && len(list) > 0 {
			document = list[0]
		}
	}
	return document
}

func goRoute(t *testing.T, binding a2a.TransportProtocol) route {
	return route{order{Version: "1.0", Binding: binding}, func(o order) report { return sendWithGo(t.Context(), o) }}
}

func TestSchemasFitWhatIsReallySent(t *testing.T) {
	for _, server := range []server{middleware, gatedGo} {
		for _, profile := range []envelope.Profile{envelope.JWS, envelope.AgentGuild} {
			t.Run(server.name+" "+string(profile), func(t *testing.T) {
				t.Parallel()
				s := newSite(t, server, profile)
				var card struct {
					Capabilities struct{ Extensions []json.RawMessage }
				}
				ok(t, json.Unmarshal(fetch(s.tap.url+"/.well-known/agent-card.json", nil), &card))
				ok(t, validate(envelopeSchema, "cardEntry", card.Capabilities.Extensions[0]))
				ok(t, validate(taintSchema, "cardEntry", card.Capabilities.Extensions[1]))

				r := goRoute(t, a2a.TransportProtocolHTTPJSON)
				got, posts := s.try(t, r, s.order(r), faults{}, 1)
				ok(t, validateEnvelope(profile, messageIn([]byte(posts[0]))))
				ok(t, validate(taintSchema, "dataTaint", member(t, got.Events[0], "metadata", taint.MetadataKey)))
				refusal := fetch(s.tap.url+"/rest/message:send", []byte(posts[0]))
				ok(t, validate(envelopeSchema, "refusal", member(t, refusal, "error", "details", "metadata")))
			})
		}
	}
}

func TestSchemasFitADelegatedIssuer(t *testing.T) {
	s := newSite(t, middleware, envelope.JWS)
	ok(t, validate(envelopeSchema, "issuerDescription", fetch(s.policy.AcquisitionURL, nil)))
	ok(t, validate(envelopeSchema, "issuerAnswer", fetch(s.policy.AcquisitionURL, []byte("{}"))))

	r := goRoute(t, a2a.TransportProtocolJSONRPC)
	between, o := newTap(t), s.order(r)
	between.connect(o.IssuerURL)
	o.IssuerURL = between.url
	answers := make(chan []byte, 1)
	requests := between.during(faults{response: func(resp *http.Response) error {
		answers <- rewrite(resp, bytes.Clone)
		return nil
	}}, func() { s.try(t, r, o, editingCard(s.policy.AcquisitionURL, between.url), 1) })
	ok(t, validate(envelopeSchema, "issuerRequest", []byte(requests[0])))
	ok(t, validate(envelopeSchema, "issuerAnswer", <-answers))
}

func TestSchemasAgreeWithTheVectors(t *testing.T) {
	vectors := readVectors[envelopeVectors](t, "authorization-envelope.json")
	misshapen := []string{"an envelope that is a number", "no nonce", "a time with no zone", "alg none", "a key in the header", "another typ", "another profile", "another version", "a wider context"}
	for _, c := range vectors.Cases {
		if want := c.Outcome == envelope.Authorized; want || slices.Contains(misshapen, c.Name) {
			if err := validateEnvelope(vectors.Receivers[c.Receiver].Profile, []byte(c.Message)); want != (err == nil) {
				t.Errorf("%s, %s: the schema says %v", c.Receiver, c.Name, err)
			}
		}
	}
	for _, bad := range []string{`null`, `{}`, `["pii"]`, `{"labels":"pii"}`, `{"labels":[""]}`} {
		if validate(taintSchema, "dataTaint", []byte(bad)) == nil {
			t.Errorf("the schema takes %s for a dataTaint", bad)
		}
	}
}
