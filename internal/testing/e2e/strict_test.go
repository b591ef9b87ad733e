package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"gasket/chat"
	"gasket/internal/format/schema"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/llamatest"
	"gasket/internal/testing/testenv"
)

const (
	wantsJSON  = `"response_format":{"type":"json_object"}`
	wantsClock = `"structured_outputs":{"regex":"[0-9]{2}:[0-9]{2}"}`
	// notThree has a keyword that only the validator knows.
	notThree = `{"type":"object","required":["n"],"properties":{"n":{"type":"integer","not":{"const":3}},"to":{"type":"string","format":"email"}}}`
)

func wantsSchema(schema string) string {
	return `"response_format":{"type":"json_schema","json_schema":{"name":"t","schema":` + schema + `}}`
}

func copyTool(strict, schema string) string {
	return `"tools":[{"type":"function","function":{"name":"copy","strict":` + strict + `,"parameters":` + schema + `}}]`
}

func answers(text string) chat.Message { return chat.Message{Reasoning: "Hm.", Content: text} }

func copies(arguments string) chat.Message {
	return chat.Message{Reasoning: "Hm.", Calls: []chat.Call{{Name: "copy", Arguments: arguments}}}
}

// wantFailure sends a request, and again as a stream, which it returns. Both must end in an error that has the words.
func wantFailure(t *testing.T, r *Rig, output string, status int, words string, members ...string) (streamed Reply) {
	t.Helper()
	for _, members := range [][]string{members, append([]string{Streamed}, members...)} {
		r.Play(enginetest.Prefer(output))
		streamed = r.Chat(Body("When?", members...))
		if !strings.Contains(streamed.Error, words) || streamed.Finish != "" || len(streamed.Calls) > 0 || members[0] != Streamed && streamed.Status != status {
			t.Errorf("%s: got %+v, want a %d with %q", members, streamed, status, words)
		}
	}
	return streamed
}

func TestAnUnmetSchemaIsAnError(t *testing.T) {
	onEveryShape(t, Setup{Flags: []string{"--strict", "parameter"}}, func(t *testing.T, r *Rig) {
		wantFailure(t, r, outputOf(r, answers(`{"n": 3}`)), http.StatusBadGateway, `response_format is not met by the model's answer: the value fails the schema's "not"`, wantsSchema(notThree))
		wantFailure(t, r, outputOf(r, copies(`{"n": 3}`)), http.StatusBadGateway, `strict tool "copy"`, copyTool("true", notThree))
		wantFailure(t, r, outputOf(r, copies(`{"n": 3}`)), http.StatusBadGateway, `strict tool "copy"`, copyTool("true", notThree), `"tool_choice":"required"`)
		testenv.Eventually(t, "the counts", func() bool {
			return r.Metric("gasket_guards_total", `reason="format_unmet"`) == 2 && r.Metric("gasket_guards_total", `reason="strict_unmet"`) == 4
		})

		wrong, right := copies(`{"n": 1, "to": "Ann"}`), copies(`{"n": 1, "to": "ann@oban.example"}`)
		outputs := []string{outputOf(r, wrong), outputOf(r, right)}
		scenario{name: "a strict tool's format", members: []string{copyTool("true", notThree)}, outputs: outputs, want: right, legs: "fg"}.play(t, r)
		scenario{name: "any other's is a hint", members: []string{copyTool("false", notThree)}, outputs: outputs, want: wrong, legs: "f", healthy: true}.play(t, r)
	})
}

func TestAnAnswerThatIsCutIsNoError(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		for member, text := range map[string]string{wantsJSON: `{"a": "` + longText(2000) + `past"}`, `"structured_outputs":{"regex":"(?s).*!"}`: longText(2000) + "past!"} {
			for limit, want := range map[string]chat.Finish{`"max_tokens":100`: chat.FinishLength, `"max_tokens":1`: chat.FinishLength, `"stop":"past"`: chat.FinishStop} {
				r.Play(enginetest.Prefer(outputOf(r, answers(text))))
				if got := r.Chat(Body("When?", member, limit)); got.Error != "" || got.Finish != want {
					t.Errorf("%s, %s: got %+v", member, limit, got)
				}
			}
		}
	})
}

func TestARefusedGrammarIsAnErrorWhereItWasAskedFor(t *testing.T) {
	onEveryShape(t, Setup{Engine: enginetest.Config{Grammars: enginetest.RefuseAfterCheck}}, func(t *testing.T, r *Rig) {
		prose := outputOf(r, answers("At six."))
		wantFailure(t, r, prose, http.StatusBadRequest, "response_format cannot be followed", wantsJSON)
		wantFailure(t, r, prose, http.StatusBadRequest, "structured_outputs cannot be followed", wantsClock)
		got := wantFailure(t, r, outputOf(r, copies(`{"n": "two"}`)), http.StatusBadGateway, "refused the grammar", copyTool("true", notThree))
		if got.Content != "" || strings.Contains(r.Log(), "::=") {
			t.Errorf("the client got %q, and the log has\n%s", got.Content, r.Log())
		}
	})
}

func TestWithNoGrammarOnlyWhatMeetsTheFormatIsSent(t *testing.T) {
	onEveryShape(t, Setup{Engine: enginetest.Config{Grammars: enginetest.Drop}}, func(t *testing.T, r *Rig) {
		broken, _ := brokenSave(t, r)
		strict := strings.Replace(noteTools, `"name":"save_note"`, `"name":"save_note","strict":true`, 1)
		for _, got := range []Reply{
			wantFailure(t, r, outputOf(r, answers("At six.")), http.StatusBadGateway, "it is not JSON", wantsJSON),
			wantFailure(t, r, outputOf(r, answers(longText(2000))), http.StatusBadGateway, "it is not JSON", wantsJSON, `"max_tokens":100`),
			wantFailure(t, r, outputOf(r, answers("06:0")), http.StatusBadGateway, "does not enforce grammars", wantsClock),
			wantFailure(t, r, broken, http.StatusBadGateway, "does not enforce grammars", strict),
		} {
			if got.Content != "" {
				t.Errorf("the client got %q", got.Content)
			}
		}
		for member, text := range map[string]string{wantsJSON: `{"hour": 6}`, wantsClock: "06:00"} {
			scenario{name: text, members: []string{member}, outputs: []string{outputOf(r, answers(text))}, want: answers(text), legs: "ff"}.play(t, r)
		}
	})
}

// failingUnderGrammars fails so many legs that have a grammar, with no reason given.
func failingUnderGrammars(legs int32, script enginetest.Script) enginetest.Script {
	var failed atomic.Int32
	return func(request enginetest.Request) enginetest.Output {
		if request.Bound && failed.Add(1) <= legs {
			output := enginetest.Shortest(request)
			output.Fault = enginetest.Unexplained
			return output
		}
		return script(request)
	}
}

func TestAnUnexplainedFailureKeepsTheGrammar(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		script := func(legs int32) enginetest.Script {
			return failingUnderGrammars(legs, enginetest.Prefer(outputOf(r, answers("At six.")), outputOf(r, answers("{}"))))
		}
		scenario{name: "once", members: []string{wantsJSON}, script: func() enginetest.Script { return script(1) }, want: answers("{}"), legs: "fgg"}.play(t, r)
		r.Play(script(100))
		if got := r.Chat(Body("When?", wantsJSON)); got.Status != http.StatusBadGateway {
			t.Errorf("got %+v", got)
		}
		// A rewind's grammar is gasket's own, so it may cost the client no reply.
		broken, _ := brokenSave(t, r)
		r.Play(failingUnderGrammars(100, enginetest.Prefer(broken)))
		keptAsWords(r)(t, r.Chat(Body("Note the tide.", noteTools)))
	})
}

func TestAGrammarOfGasketsOwnCostsNoReply(t *testing.T) {
	for _, mode := range []enginetest.GrammarMode{enginetest.RefuseAfterCheck, enginetest.RefuseVaguely, enginetest.FailUnexplained, enginetest.Drop} {
		r := NewRig(t, Setup{Dialect: "hermes", Engine: enginetest.Config{Grammars: mode}, Flags: []string{"--strict", "parameter"}})
		wrong := copies(`{"n": "two"}`)
		r.Play(enginetest.Prefer(outputOf(r, wrong)))
		checkMessage(t, r.Chat(Body("Copy.", copyTool("false", notThree))).Choice, wrong)
		r.Play(enginetest.Prefer(outputOf(r, wrong)))
		if got := r.Chat(Body("Copy.", `"tools":[{"type":"custom","custom":{"name":"copy"}}]`)); got.Finish != chat.FinishToolCalls {
			t.Errorf("a custom tool: got %+v", got)
		}
	}
}

func TestAMixedEnumIsTypedByWhatFits(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "qwen3_xml"})
	tool := copyTool("true", `{"type":"object","properties":{"level":{"enum":["1","fit",200]}},"required":["level"]}`)
	for _, m := range []chat.Message{copies(`{"level": "1"}`), copies(`{"level": 200}`)} {
		scenario{name: m.Calls[0].Arguments, members: []string{tool}, outputs: []string{outputOf(r, m)}, want: m, legs: "f", healthy: true}.play(t, r)
	}
}

func TestChatModeChecksSchemas(t *testing.T) {
	g, u := serveChat(t)
	for _, c := range []struct {
		member string
		events []string
		finish string
		// words are those of the error, if there is to be one.
		words string
	}{
		{wantsSchema(notThree), saying(`{"n": 2}`), "stop", ""},
		{wantsSchema(notThree), saying(`{"n": `), "length", ""},
		{wantsSchema(notThree), saying(`{"n": 2, "to": "Ann"}`), "stop", `"format"`},
		{wantsJSON, saying("At six."), "stop", "not JSON"},
		{copyTool("true", notThree), callDelta(0, "a", "copy", `{"n": 2}`), "tool_calls", ""},
		{copyTool("false", notThree), callDelta(0, "a", "copy", `{"n": 3}`), "tool_calls", ""},
		{copyTool("true", notThree), callDelta(0, "a", "copy", `{"n": 3}`), "tool_calls", "strict tool"},
		{copyTool("true", notThree), callDelta(0, "a", "copy", `{"n": 2 or 3}`), "tool_calls", "strict tool"},
	} {
		u.play(streams(c.events, ending(c.finish)))
		got := g.Chat(Body("Go", c.member, Streamed))
		if c.words == "" && got.Finish != chat.Finish(c.finish) || c.words != "" && (!strings.Contains(got.Error, c.words) || len(got.Calls) > 0) {
			t.Errorf("%s: got %+v", c.events, got)
		}
	}
}

func TestFormatsOnARealLlamaServer(t *testing.T) {
	g := Serve(t, "--engine", llamatest.Start(t, "smollm2-135m").URL)
	// The model's files list only token 2 as a stop token, but llama.cpp also ends at token 0.
	const lovesEndOfText, lovesStartOfTurn = `"logit_bias":{"0":50}`, `"logit_bias":{"1":50}`
	for _, c := range []struct{ format, bias, want string }{
		{`"structured_outputs":{"choice":["Paris"]}`, lovesEndOfText, "Paris"},
		{`"structured_outputs":{"regex":"1.*"}`, lovesEndOfText, "1"},
		{wantsSchema(`{"const":"Paris"}`), lovesEndOfText, `"Paris"`},
		{`"structured_outputs":{"regex":".{12}Paris"}`, lovesStartOfTurn, "Paris"},
	} {
		if got := g.Chat(Body("Name a city.", c.format, c.bias, `"temperature":0`)); got.Content != c.want || got.Finish != chat.FinishStop {
			t.Errorf("%s: got %+v", c.format, got)
		}
	}

	for _, source := range []string{
		`{"type":"string","minLength":5,"maxLength":100}`, `{"type":"string","format":"email","maxLength":30}`,
		`{"type":"number","minimum":0.25,"maximum":0.5,"multipleOf":0.01}`, `{"type":"integer","minimum":100,"maximum":999,"multipleOf":7}`,
		`{"type":"array","items":{"const":1},"maxItems":5000}`,
	} {
		// The model loves "<", at which counting may not stop, and then "]".
		got := g.Chat(Body("Tell a long story.", wantsSchema(source), `"temperature":0,"max_tokens":120,"logit_bias":{"44":30,"77":20}`))
		if err := schema.New([]byte(source), schema.Limits{}).Strict().Check([]byte(got.Content)); err != nil || got.Finish != chat.FinishStop {
			t.Errorf("%s: %v in %q, %q", source, err, got.Content, got.Error)
		}
	}
}
