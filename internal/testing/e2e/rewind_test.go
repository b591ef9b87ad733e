package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/parsertest"
	"gasket/internal/testing/testenv"
)

const rewinds = "gasket_rewinds_total"

// certainWithin is how many tokens after a fault a leg may run on.
const certainWithin = 20

// breakCopies makes the last argument of saveNote unreadable, and returns the output with the text that shows it.
func breakCopies(t *testing.T, r *Rig, output string) (broken, fault string) {
	if r.Model.Dialect.Calls.Style == spec.TaggedArguments {
		return spoil(t, output, `name="copies" string="false">`, `name="" string="false">`), `name="" string="false">`
	}
	return spoil(t, output, `"copies": 2`, `"copies" = = 2`), `"copies" = =`
}

func longText(bytes int) string {
	var text strings.Builder
	for i := 0; text.Len() < bytes; i++ {
		fmt.Fprintf(&text, "Tide %d is at %d minutes past. ", i, i*37%60)
	}
	return text.String()
}

func TestRewind(t *testing.T) {
	onEveryEngine(t, Setup{Flags: []string{"--strict", "function"}}, func(t *testing.T, r *Rig) {
		tools := []string{noteTools}
		one := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}
		good := outputOf(r, one)
		broken, fault := breakCopies(t, r, good)
		scenario{name: "healthy", members: tools, outputs: []string{good}, want: one, legs: "f"}.play(t, r)

		scenario{
			name: "unreadable argument", members: tools, outputs: []string{broken, good}, want: one, legs: "fg",
			firstLeg: tokenCount(r, through(t, broken, fault)) + certainWithin, counter: rewinds, reason: "bad_arguments",
		}.play(t, r)

		runaway := through(t, good, "save_note") + " " + longText(2000)
		scenario{
			name: "runaway name", members: tools, outputs: []string{runaway, good}, want: one, legs: "fg",
			firstLeg: tokenCount(r, runaway[:len(runaway)-1600]),
		}.play(t, r)

		scenario{
			name: "stop inside a value", members: tools, outputs: []string{through(t, good, "High tide"), good}, want: one, legs: "fg",
			counter: rewinds, reason: "unclosed_call",
		}.play(t, r)

		spoken := chat.Message{Reasoning: "Save it.", Content: "Saving 潮.", Calls: []chat.Call{saveNote}}
		brokenAfterWords, _ := breakCopies(t, r, outputOf(r, spoken))
		scenario{
			name: "words before the call come once", members: tools, outputs: []string{brokenAfterWords, outputOf(r, spoken)}, want: spoken, legs: "fg",
		}.play(t, r)

		prose := chat.Message{Reasoning: "Save it.", Content: "It is high at six."}
		scenario{
			name: "auto stays auto", members: tools, want: prose, legs: "fg",
			outputs: []string{spoil(t, good, "save_note", "the one? that saves"), outputOf(r, prose)},
		}.play(t, r)

		undeclared := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{{Name: "burn_note", Arguments: `{"copies": "all"}`}}}
		scenario{name: "a readable call is the model's own", members: tools, outputs: []string{outputOf(r, undeclared)}, want: undeclared, legs: "f"}.play(t, r)

		scenario{name: "so is an undeclared key", members: tools, outputs: []string{outputOf(r, inColour)}, want: inColour, legs: "f"}.play(t, r)

		strict := []string{strings.Replace(noteTools, `"name":"save_note"`, `"name":"save_note","strict":true`, 1)}
		scenario{
			name: "strict tool", members: strict, outputs: []string{failingSchema(r), good}, want: one, legs: "fg",
			counter: rewinds, reason: "fails_schema",
		}.play(t, r)

		if !r.Model.Dialect.Calls.Single {
			three := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{readNote, saveNote, {Name: "read_note", Arguments: `{"path": "sun.md"}`}}}
			middle, _ := breakCopies(t, r, outputOf(r, three))
			scenario{name: "calls around the broken one", members: tools, outputs: []string{middle, outputOf(r, three)}, want: three, legs: "fg"}.play(t, r)
		}
	})
}

var inColour = chat.Message{Reasoning: "Save it.", Calls: []chat.Call{{Name: "save_note", Arguments: strings.Replace(saveNote.Arguments, `: 2}`, `: 2, "ink": "red"}`, 1)}}}

func failingSchema(r *Rig) string {
	wrong := chat.Call{Name: "save_note", Arguments: strings.Replace(saveNote.Arguments, `: 2}`, `: "two"}`, 1)}
	return outputOf(r, chat.Message{Reasoning: "Save it.", Calls: []chat.Call{wrong}})
}

func TestRewindKeepsALongArgument(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		long := chat.Call{Name: "save_note", Arguments: `{"path": "a.md", "text": "` + longText(20<<10) + `", "copies": 2}`}
		m := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{long}}
		good := outputOf(r, m)
		broken, _ := breakCopies(t, r, good)
		afterText := good[strings.LastIndex(good, "past. "):]
		scenario{name: "20 KB", members: []string{noteTools}, outputs: []string{broken, good}, want: m, legs: "fg", lastLeg: tokenCount(r, afterText)}.play(t, r)
	})
}

func TestStrictParameter(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--strict", "parameter"}}, func(t *testing.T, r *Rig) {
		tools := []string{noteTools}
		one := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}
		good := outputOf(r, one)
		lacking := outputOf(r, chat.Message{Reasoning: "Save it.", Calls: []chat.Call{{Name: "save_note", Arguments: `{"path": "潮.md"}`}}})
		scenario{name: "healthy", members: tools, outputs: []string{good}, want: one, legs: "f"}.play(t, r)
		scenario{name: "wrong type", members: tools, outputs: []string{failingSchema(r), good}, want: one, legs: "fg", counter: rewinds, reason: "fails_schema"}.play(t, r)
		scenario{name: "undeclared key", members: tools, outputs: []string{outputOf(r, inColour), good}, want: one, legs: "fg", counter: rewinds, reason: "fails_schema"}.play(t, r)
		scenario{name: "missing argument", members: tools, outputs: []string{lacking, good}, want: one, legs: "fg", counter: rewinds, reason: "fails_schema"}.play(t, r)
		scenario{
			name: "undeclared tool", members: tools, outputs: []string{spoil(t, good, "save_note", "burn_note"), good}, want: one, legs: "fg",
			counter: rewinds, reason: "undeclared_tool",
		}.play(t, r)
		invented := func(arguments string) string {
			return outputOf(r, chat.Message{Reasoning: "Save it.", Calls: []chat.Call{{Name: "no_answer", Arguments: arguments}}})
		}
		prose := chat.Message{Reasoning: "Save it.", Content: "I cannot say."}
		scenario{
			name: "another name and key for the same value", members: tools, outputs: []string{invented(`{"file": "潮.md"}`), good, outputOf(r, prose)},
			want: one, legs: "fg",
		}.play(t, r)
		scenario{
			name: "no declared tool was meant", members: tools, outputs: []string{invented(`{"question": "Who wrote it?"}`), good, outputOf(r, prose)},
			want: prose, legs: "fgg",
		}.play(t, r)
	})
}

// keptAsWords checks that an unreadable saveNote reached the client as text, with no markup and no call.
func keptAsWords(r *Rig) func(*testing.T, Reply) {
	return func(t *testing.T, got Reply) {
		leak := parsertest.Markup(r.Model.Dialect.Name).FindString(got.Content)
		if len(got.Calls) > 0 || leak != "" || got.Reasoning != "Save it." || strings.Count(got.Content, "High tide") != 1 {
			t.Errorf("got %+v", got.Choice)
		}
	}
}

func brokenSave(t *testing.T, r *Rig) (broken, good string) {
	good = outputOf(r, chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}})
	broken, _ = breakCopies(t, r, good)
	return broken, good
}

func TestStrictOff(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--strict", "off"}}, func(t *testing.T, r *Rig) {
		broken, good := brokenSave(t, r)
		scenario{
			name: "parse only", members: []string{noteTools}, outputs: []string{broken, good}, checkReply: keptAsWords(r), legs: "f",
			counter: "gasket_repairs_total", reason: "unreadable_call",
		}.play(t, r)
	})
}

func TestGrammarAlways(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--grammar", "always"}}, func(t *testing.T, r *Rig) {
		tools := []string{noteTools}
		broken, good := brokenSave(t, r)
		one, prose := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}, chat.Message{Reasoning: "No need.", Content: "At six."}
		scenario{
			name: "call", members: tools, outputs: []string{broken, failingSchema(r), good}, want: one, legs: "fg",
			firstLeg: tokenCount(r, through(t, good, "save_note")) + certainWithin,
		}.play(t, r)
		scenario{name: "prose", members: tools, outputs: []string{outputOf(r, prose)}, want: prose, legs: "f"}.play(t, r)
	})
}

func TestARefusedGrammarFallsBackOnTheFirstAttempt(t *testing.T) {
	onEveryEngine(t, Setup{Engine: enginetest.Config{Grammars: enginetest.RefuseAfterCheck}}, func(t *testing.T, r *Rig) {
		broken, _ := brokenSave(t, r)
		for perChunk := 1; perChunk <= mostPerChunk; perChunk++ {
			r.Play(scenario{outputs: []string{broken}}.scriptFor(perChunk))
			keptAsWords(r)(t, r.Chat(Body("Note the tide.", noteTools, Streamed)))
		}
		if n := r.Metric("gasket_unconstrained_total", `reason="refused"`); n < mostPerChunk-1 {
			t.Errorf("%v refusals were counted", n)
		}
		if r.Metric("gasket_failovers_total") > 0 || strings.Contains(r.Log(), "engine failed") {
			t.Error("the refusal counted against the replica")
		}
	})
}

// A grammar cannot keep a model from failing a keyword that only the validator knows.
func TestRewindsAreBounded(t *testing.T) {
	const evenCopies = `"tools":[{"type":"function","function":{"name":"copy",
		"parameters":{"type":"object","required":["n"],"properties":{"n":{"type":"integer","not":{"const":3}}}}}}]`
	onEveryShape(t, Setup{Flags: []string{"--strict", "parameter"}}, func(t *testing.T, r *Rig) {
		m := chat.Message{Reasoning: "Copy.", Calls: []chat.Call{{Name: "copy", Arguments: `{"n": 3}`}}}
		r.Play(enginetest.Prefer(outputOf(r, m)))
		checkMessage(t, r.Chat(Body("Copy.", evenCopies, Streamed)).Choice, m)
		if legs := legKinds(r.Legs()); strings.Count(legs, "g") != 2 || len(legs) > 4 {
			t.Errorf("the legs are %q", legs)
		}
		testenv.Eventually(t, "the count", func() bool { return r.Metric("gasket_unconstrained_total", `reason="out_of_rewinds"`) == 1 })
	})
}

func TestAnEngineThatDropsGrammarsIsFoundOut(t *testing.T) {
	onEveryShape(t, Setup{Engine: enginetest.Config{Grammars: enginetest.Drop}}, func(t *testing.T, r *Rig) {
		if !strings.Contains(r.Log(), "does not enforce grammars") {
			t.Error("there is no warning")
		}
		broken, good := brokenSave(t, r)
		scenario{
			name: "no leg is wasted", members: []string{noteTools}, outputs: []string{broken, good}, checkReply: keptAsWords(r), legs: "f",
			counter: "gasket_unconstrained_total", reason: "not_enforced",
		}.play(t, r)
	})
}

func TestRewindBehindVLLMsReasoningGate(t *testing.T) {
	for _, scaleOut := range []bool{false, true} {
		gate := enginetest.ThinkGate("<think>", "</think>", "<|im_start|>")
		r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Kind: engine.VLLM, Gate: gate, ScaleOut: scaleOut}})
		broken, good := brokenSave(t, r)
		one := chat.Message{Reasoning: "Save it.", Calls: []chat.Call{saveNote}}
		scenario{name: "after reasoning", members: []string{noteTools}, outputs: []string{broken, good}, want: one, legs: "fg"}.play(t, r)
		if warned := strings.Contains(r.Log(), "--reasoning-parser"); warned == scaleOut {
			t.Errorf("scale-out route %v, warning %v", scaleOut, warned)
		}
		if scaleOut {
			bare := func(output string) string { return from(t, output, "<tool_call>") }
			one.Reasoning = ""
			scenario{name: "with no reasoning", members: []string{noteTools}, outputs: []string{bare(broken), bare(good)}, want: one, legs: "fg"}.play(t, r)
		}
	}
}

func TestUsageAndIDsAreThoseOfTheReply(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		broken, good := brokenSave(t, r)
		const limit = 900
		r.Play(enginetest.Prefer(broken, good))
		got := r.Chat(Body("Note the tide.", noteTools, Streamed, `"return_token_ids":true,"logprobs":true,"seed":5`, fmt.Sprintf(`"max_tokens":%d`, limit)))
		legs := r.Legs()
		if len(legs) != 2 {
			t.Fatalf("got %d legs", len(legs))
		}
		kept := legs[1].Prompt[len(legs[0].Prompt):]
		if !slices.Equal(kept, legs[0].Sent[:len(kept)]) || legs[1].MaxTokens != limit-len(kept) {
			t.Errorf("the second leg resumes from %v with a limit of %d", kept, legs[1].MaxTokens)
		}
		ids := slices.Concat(kept, legs[1].Sent)
		// A token that llama.cpp does not report shares an entry with the rest of its character.
		spelt := 0
		for _, entry := range got.Logprobs {
			spelt += len(entry.Bytes)
		}
		if !slices.Equal(got.IDs, ids) || spelt != len(r.Model.Tokenizer.Decode(ids)) || got.Usage.Completion != len(ids) || got.Usage.Prompt != len(legs[0].Prompt) {
			t.Errorf("got %d ids, %d log-probabilities and %+v, for a reply of %d tokens", len(got.IDs), len(got.Logprobs), got.Usage, len(ids))
		}
		testenv.Eventually(t, "the discarded tokens", func() bool { return r.Metric("gasket_discarded_tokens_total") > 0 })
		if n := r.Metric("gasket_leg_wait_seconds_count", `reason="rewind"`); n != 1 {
			t.Errorf("%v waits for a rewind were measured", n)
		}
	})
}
