// Package connecttest connects a test to an engine. It stands apart from enginetest, which the engines' own tests import.
package connecttest

import (
	"testing"

	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/connect"
)

// Connect returns gasket's client of the engine at url, which is closed when the test ends.
func Connect(tb testing.TB, url, key string) (engine.Engine, engine.Info) {
	tb.Helper()
	endpoint, err := connect.New(url, key)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(endpoint.Close)
	client, info, err := endpoint.Connect(tb.Context())
	if err != nil {
		tb.Fatal(err)
	}
	return client, info
}
