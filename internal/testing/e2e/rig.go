package e2e

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"gasket/internal/format/bundle"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

// Setup describes a gasket with scripted engines.
type Setup struct {
	Dialect string
	// Real takes the family's installed tokenizer and template, in place of small ones.
	Real bool
	// Folder is a model in place of the dialect's.
	Folder string
	// Replicas is 1 by default.
	Replicas int
	// Engine is completed with the model's tokenizer and stop tokens. Its Script may be left for Rig.Play.
	Engine enginetest.Config
	// Roles has the Role of each replica, if they have any.
	Roles []string
	// Front starts what stands between gasket and the engines, and returns its URL.
	Front func(tb testing.TB, engines []*enginetest.Server) string
	Flags []string
	// Binary is one from Patched, in place of the usual one.
	Binary string
}

// Rig is a gasket in front of scripted engines.
type Rig struct {
	*Gasket
	Model   *bundle.Model
	Engines []*enginetest.Server
	// Front is the URL that Setup.Front returned.
	Front string

	script atomic.Pointer[enginetest.Script]
	// seen counts each engine's requests before the last Play.
	seen []int
}

// NewRig starts the engines and gasket, and waits for all of them. The test fails if an engine is left generating.
func NewRig(tb testing.TB, setup Setup) *Rig {
	tb.Helper()
	load, folder := modeltest.Small, modeltest.SmallFolder
	if setup.Real {
		load, folder = modeltest.Real, modeltest.RealFolder
	}
	if setup.Folder != "" {
		folder = func(testing.TB, string) string { return setup.Folder }
		load = func(tb testing.TB, _ string) *bundle.Model {
			m, err := bundle.Open(setup.Folder, bundle.Options{})
			if err != nil {
				tb.Fatal(err)
			}
			return m
		}
	}
	r := &Rig{Model: load(tb, setup.Dialect)}
	r.script.Store(new(setup.Engine.Script))
	config := setup.Engine
	config.Tokenizer = r.Model.Tokenizer
	config.Script = func(request enginetest.Request) enginetest.Output { return (*r.script.Load())(request) }
	for _, token := range append(slices.Clone(r.Model.Dialect.StopTokens), r.Model.Tokenizer.Decode(r.Model.StopIDs[:1])) {
		if _, ok := r.Model.Tokenizer.Control(token); ok {
			config.Stops = append(config.Stops, token)
		}
	}
	flags := []string{"--model", folder(tb, setup.Dialect)}
	if setup.Front != nil {
		config.Root = flags[1] // A router loads a tokenizer from there.
	}
	var urls []string
	for i := range max(1, setup.Replicas, len(setup.Roles)) {
		if setup.Roles != nil {
			config.Role = setup.Roles[i]
		}
		engine := enginetest.New(tb, config)
		r.Engines, r.seen, urls = append(r.Engines, engine), append(r.seen, 0), append(urls, engine.URL)
	}
	if setup.Front != nil {
		r.Front = setup.Front(tb, r.Engines)
		urls = []string{r.Front}
	}
	for _, url := range urls {
		flags = append(flags, "--engine", url)
	}
	if setup.Binary == "" {
		setup.Binary = Binary(tb)
	}
	r.Gasket = launch(tb, setup.Binary, append(flags, setup.Flags...))
	r.WaitForHealth(http.StatusOK)
	r.WaitForReplicas(len(urls))
	tb.Cleanup(r.waitIdle)
	return r
}

// WaitForReplicas waits until gasket has exactly so many.
func (r *Rig) WaitForReplicas(n int) {
	r.tb.Helper()
	testenv.Eventually(r.tb, "the replicas", func() bool { return r.Metric("gasket_replicas_up") == float64(n) })
}

func (r *Rig) waitIdle() {
	for _, engine := range r.Engines {
		testenv.Eventually(r.tb, "an engine to stop generating", func() bool { return engine.Running() == 0 })
	}
}

// Play gives the engines a new script, and starts a new list of Legs.
func (r *Rig) Play(script enginetest.Script) {
	r.script.Store(&script)
	for i, engine := range r.Engines {
		r.seen[i] = len(engine.Requests())
	}
}

// Legs waits for the engines to stop generating, and returns their requests since the last Play, engine by engine.
// Those of prefill workers are left out.
func (r *Rig) Legs() (legs []enginetest.Record) {
	r.waitIdle()
	for i, engine := range r.Engines {
		if engine.Role() != "prefill" {
			legs = append(legs, engine.Requests()[r.seen[i]:]...)
		}
	}
	return legs
}
