package apitest

import (
	"bytes"
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/api"
	"gasket/internal/gateway/backend"
)

// Fuzz checks that any body is either refused as a bad request, or is JSON and gives a valid request and valid replies.
func Fuzz(f *testing.F, format api.API, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		borrowed := bytes.Clone(body)
		req, encoder, err := format.Decode(borrowed, api.DefaultLimits())
		var b api.Buffer
		if err != nil {
			failure, ok := errors.AsType[*chat.Error](err)
			if !ok || failure.Kind != chat.ErrBadRequest {
				t.Fatalf("got %#v, want a bad request", err)
			}
			format.Error(&b, failure)
			Parse(t, b.Bytes)
			return
		}
		if !lenientlyValid(bytes.TrimPrefix(body, []byte("\xef\xbb\xbf"))) {
			t.Fatal("accepted a body that is not JSON")
		}
		clear(borrowed)
		Equal(t, req, Decode(t, format, string(body)))
		checkValid(t, req)
		answers := make([]api.Answer, max(req.Choices, 1))
		for _, tool := range req.Tools {
			answers[0].Items = append(answers[0].Items, api.Item{Kind: backend.CallStart, CallName: tool.Name, Text: []byte(`{"input":"x"}`)})
		}
		if encoder.Whole(&b, answers); !lenientlyValid(b.Bytes) || !utf8.Valid(b.Bytes) {
			t.Fatalf("the reply is not JSON: %s", b.Bytes)
		}
	})
}

func lenientlyValid(value jsontext.Value) bool {
	return value.IsValid(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func checkValid(t *testing.T, req *chat.Request) {
	raws := []jsontext.Value{[]byte(req.Extra), []byte(req.TemplateArgs), []byte(req.Format.Schema)}
	names := map[string]bool{}
	for _, tool := range req.Tools {
		if tool.Name == "" || names[tool.Name] {
			t.Errorf("the tool name %q is empty or repeated", tool.Name)
		}
		names[tool.Name], raws = true, append(raws, []byte(tool.Parameters))
	}
	for _, raw := range raws {
		if raw != nil && (raw.Kind() != '{' || !raw.IsValid(jsontext.AllowDuplicateNames(true))) {
			t.Errorf("not a JSON object: %s", raw)
		}
	}
	for _, m := range req.Messages {
		if m.Role == "" || !utf8.ValidString(m.Content) || !utf8.ValidString(m.Reasoning) {
			t.Errorf("invalid message %#v", m)
		}
		for _, media := range m.Media {
			if media.At > len(m.Content) {
				t.Errorf("media beyond the end of %#v", m)
			}
		}
	}
}
