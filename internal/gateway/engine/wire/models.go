package wire

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Model is an entry of /v1/models, with the fields that the engines add.
type Model struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`
	Root    string `json:"root"`
	// Parent is set on a LoRA adapter.
	Parent      string `json:"parent"`
	MaxModelLen int    `json:"max_model_len"`
	// Aliases and State are llama-server's. Other servers have a status too, in other shapes.
	Aliases []string       `json:"aliases"`
	State   jsontext.Value `json:"status"`
}

// Status says whether a llama-server in router mode has the model in memory, and is empty on any other server.
func (m *Model) Status() string {
	if value := Member(m.State, "value"); value != nil {
		return string(AppendString(nil, value))
	}
	return ""
}

// ForModel returns a client for one model of a llama-server in router mode, which wants that named in every request.
func (c *Client) ForModel(name string) *Client {
	return newClient(c.URL, c.Address+"#"+name, name, c.key)
}

// nameModel returns the path and the body with the client's model, if it has one. The body is an object.
func (c *Client) nameModel(method, path string, body []byte) (string, []byte) {
	switch {
	case c.Model == "":
		return path, body
	case method != http.MethodPost:
		return path + "?model=" + url.QueryEscape(c.Model), body
	}
	opening, _ := jsontext.AppendQuote([]byte(`{"model":`), c.Model) // The name was read from JSON.
	if !bytes.Equal(body, []byte("{}")) {
		opening = append(opening, ',')
	}
	return path, slices.Concat(opening, body[1:])
}

// AdapterField returns the name of the member by which a request's own fields choose an adapter, if it has one.
func AdapterField(object []byte) string {
	for name, value := range Members(object) {
		if (string(name) == "lora" || string(name) == "lora_path") && !IsNull(value) {
			return string(name)
		}
	}
	return ""
}
