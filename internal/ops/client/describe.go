package client

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
)

// Engines, as they name themselves in a list of models.
const (
	LlamaCpp = "llamacpp"
	SGLang   = "sglang"
)

// Description is what a server says of the model that it serves. Any field may be empty.
type Description struct {
	Name string
	// Root is the checkpoint that was loaded.
	Root          string
	Engine        string
	Dialect       string
	Template      string
	Architectures []string
	Parameters    float64
}

type modelEntry struct {
	ID      string `json:"id"`
	Root    string `json:"root"`
	OwnedBy string `json:"owned_by"`
	Dialect string `json:"dialect"`
	Meta    struct {
		Parameters float64 `json:"n_params"`
	} `json:"meta"`
}

// Models returns the names of the server's models.
func (c *Client) Models(ctx context.Context) ([]string, error) {
	entries, err := c.models(ctx)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.ID
	}
	return names, err
}

func (c *Client) models(ctx context.Context) ([]modelEntry, error) {
	var list struct {
		Data []modelEntry `json:"data"`
	}
	err := c.get(ctx, c.base+"/models", &list)
	return list.Data, err
}

// Describe returns what the server reports of c.Model, or of its only model whatever that is called.
func (c *Client) Describe(ctx context.Context) Description {
	entries, _ := c.models(ctx)
	at := slices.IndexFunc(entries, func(entry modelEntry) bool { return entry.ID == c.Model || len(entries) == 1 })
	if at < 0 {
		return Description{}
	}
	entry := entries[at]
	var details struct {
		Path          string   `json:"model_path"`
		Template      string   `json:"chat_template"`
		Architectures []string `json:"architectures"`
	}
	if route := detailRoutes[entry.OwnedBy]; route != "" {
		// A proxy in between may not pass the route on, and then there is just less evidence.
		_ = c.get(ctx, strings.TrimSuffix(c.base, "/v1")+route, &details)
	}
	return Description{
		Name: entry.ID, Root: cmp.Or(details.Path, entry.Root), Engine: entry.OwnedBy, Dialect: entry.Dialect,
		Template: details.Template, Architectures: details.Architectures, Parameters: entry.Meta.Parameters,
	}
}

var detailRoutes = map[string]string{LlamaCpp: "/props", SGLang: "/model_info"}

func (c *Client) get(ctx context.Context, address string, into any) error {
	err := c.exchange(ctx, address, nil, func(response *http.Response) error {
		data, err := io.ReadAll(io.LimitReader(response.Body, maxEventBytes))
		if err != nil {
			return err
		}
		return decode(data, into)
	})
	if err != nil {
		return c.explain(ctx, err)
	}
	return nil
}
