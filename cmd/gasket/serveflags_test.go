package main

import (
	"strings"
	"testing"
)

func TestALlamaServerFlagIsReadAsTheServerReadsIt(t *testing.T) {
	t.Setenv("LLAMA_ARG_THINK_BUDGET", "7")
	for args, want := range map[string]string{
		"":                        "7",
		"-- --reasoning_budget 1": "1",
		"-- --reasoning-budget 1 --reasoning-budget 2": "2",
	} {
		c := serveCommand{EngineArgs: strings.Fields(args)}
		if got := c.engineArg("--reasoning-budget", "LLAMA_ARG_THINK_BUDGET"); got != want {
			t.Errorf("%q gives %q, want %q", args, got, want)
		}
	}
	remote := serveCommand{engineFlags: engineFlags{Engine: []string{"http://127.0.0.1:1"}}}
	if got := remote.engineArg("--reasoning-budget", "LLAMA_ARG_THINK_BUDGET"); got != "" {
		t.Errorf("an engine that gasket does not run has %q", got)
	}
}
