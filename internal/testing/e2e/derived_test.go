package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/testenv"
)

func TestADerivedDialectIsRewound(t *testing.T) {
	for i, format := range []struct{ template, controls string }{
		{"alder_json_array", "[OVER] [BOOT] [KIT] [/KIT] [ASK] [/ASK] [REPLY] [MULL] [/MULL] [DO]"},
		{"cedar_head_json", "<|yield|> ⟦tools⟧ ⟦user⟧ ⟦model⟧ ⟦ponder⟧ ⟦/ponder⟧ ⟦run⟧ ⟦/run⟧"},
		{"dogwood_typed_tags", "<dw:stop> <dw:from> <dw:notes> </dw:notes> <dw:say> </dw:say> <dw:batch> </dw:batch>"},
		{"elm_lookalike_pairs", "<|im_end|> <|im_start|> <think> </think> <tool_call> </tool_call> <|key|> <|value|>"},
		{"ginkgo_python", "<|halt|> <|role|> <|aloud|> <|cell|> <|/cell|>"},
	} {
		t.Run(format.template, func(t *testing.T) {
			template := testenv.Text(t, checkout+"/internal/format/derive/testdata/"+format.template+".jinja")
			r := NewRig(t, Setup{
				Folder: modeltest.TemplateFolder(t, template, strings.Fields(format.controls)...),
				Engine: enginetest.Config{Kind: engineKinds[i%len(engineKinds)]},
			})
			wantLogged(t, r.Gasket, "derived")
			tools, want := []string{noteTools}, chat.Message{Reasoning: "Save it.", Content: "Saving.", Calls: []chat.Call{saveNote, readNote}}
			reason := "unclosed_call"
			if strings.Contains(r.Model.Dialect.Calls.Tail, "{name}") {
				reason = "bad_name"
			}
			good := outputOf(r, want)
			scenario{name: "healthy", members: tools, outputs: []string{good}, want: want, legs: "f", healthy: true}.play(t, r)
			scenario{
				name: "stop inside a value", members: tools, outputs: []string{through(t, good, "High tide"), good}, want: want, legs: "fg",
				counter: rewinds, reason: reason,
			}.play(t, r)
		})
	}
}

func TestANamedDialectThatDoesNotFitGetsAWarning(t *testing.T) {
	wantLogged(t, NewRig(t, Setup{Dialect: "plain", Flags: []string{"--dialect", "harmony"}}).Gasket, "harmony does not fit this model")
	if log := NewRig(t, Setup{Dialect: "plain", Flags: []string{"--dialect", "hermes"}}).Log(); strings.Contains(log, "does not fit") {
		t.Errorf("nothing speaks against hermes, but the log has %s", log)
	}
}

func TestARealModelFinishesAToolLoopOnADerivedDialect(t *testing.T) {
	source, err := exec.CommandContext(t.Context(), Binary(t), "dialect", "derive", "--model", testenv.GGUF(t, testenv.Granite)).Output()
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "granite.yaml")
	if err := os.WriteFile(file, source, 0o600); err != nil {
		t.Fatal(err)
	}
	g := Serve(t, "--dialect", file, "--engine", llamatest.Start(t, testenv.Granite).URL)
	const question = `{"temperature":0,"tools":[{"type":"function","function":{"name":"get_weather","description":"Get the weather in a city",
		"parameters":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}}],
		"messages":[{"role":"user","content":"What is the weather in Paris?"}`
	got := g.Chat(question + `]}`)
	if len(got.Calls) != 1 || !strings.Contains(got.Calls[0].Arguments, "Paris") || got.Header.Get("X-Gasket-Mode") != "raw" {
		t.Fatalf("want a call in raw mode, got %+v", got)
	}
	got = g.Chat(question + fmt.Sprintf(`,{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":%q,"arguments":%q}}]},
		{"role":"tool","tool_call_id":"a","content":"{\"celsius\": 17}"}]}`, got.Calls[0].Name, got.Calls[0].Arguments))
	if !strings.Contains(got.Content, "17") || got.Finish != chat.FinishStop {
		t.Errorf("after the tool's result: %+v", got)
	}
}
