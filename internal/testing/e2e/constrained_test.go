package e2e

import (
	"slices"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/enginetest"
)

func TestConstrainedAnswers(t *testing.T) {
	const hourSchema = `{"type":"object","properties":{"hour":{"type":"integer"}},"required":["hour"],"additionalProperties":false}`
	says := func(text string) chat.Message { return chat.Message{Content: text} }
	calls := func(calls ...chat.Call) chat.Message { return chat.Message{Calls: calls} }
	cases := []struct {
		name    string
		members []string
		// refused is what the model would rather write than want.
		refused, want chat.Message
	}{
		{"required", []string{noteTools, `"tool_choice":"required"`}, says("At six."), calls(readNote)},
		{"named", []string{noteTools, `"tool_choice":{"type":"function","function":{"name":"save_note"}}`}, calls(readNote), calls(saveNote)},
		{"json_object", []string{`"response_format":{"type":"json_object"}`}, says("At six."), says(`{"tag": "<b> a < b"}`)},
		{"json_schema", []string{`"response_format":{"type":"json_schema","json_schema":{"name":"t","schema":` + hourSchema + `}}`}, says(`{"hour": "six"}`), says(`{"hour": 6}`)},
		{"json_schema with tools", []string{noteTools, `"response_format":{"type":"json_schema","json_schema":{"name":"t","schema":` + hourSchema + `}}`}, says("At six."), calls(readNote)},
		{"choice", []string{`"structured_outputs":{"choice":["high","low"]}`}, says("middling"), says("low")},
		{"regex", []string{`"structured_outputs":{"regex":"[0-9]{2}:[0-9]{2}"}`}, says("six"), says("06:00")},
		{"json", []string{`"structured_outputs":{"json":` + hourSchema + `}`}, says("six"), says(`{"hour": 6}`)},
	}
	onEveryEngine(t, Setup{}, func(t *testing.T, r *Rig) {
		d := r.Model.Dialect
		for _, c := range cases {
			if d.Messages == nil {
				outputs := []string{d.Write(c.refused), d.Write(c.want)}
				scenario{name: c.name + " without reasoning", members: append(slices.Clone(c.members), noThinking), outputs: outputs, want: c.want, legs: "g", healthy: true}.play(t, r)
			}
			c.refused.Reasoning, c.want.Reasoning = "The tide, then.", "The tide, then."
			outputs := []string{outputOf(r, c.refused), outputOf(r, c.want)}
			scenario{name: c.name, members: c.members, outputs: outputs, want: c.want, legs: "fg", healthy: true}.play(t, r)
		}
	})
}

func TestToolChoiceNoneAsksAgainForProse(t *testing.T) {
	onEveryEngine(t, Setup{}, func(t *testing.T, r *Rig) {
		none := []string{noteTools, `"tool_choice":"none"`}
		prose := chat.Message{Reasoning: "Hm.", Content: "At six."}
		call := outputOf(r, chat.Message{Reasoning: "Hm.", Calls: []chat.Call{readNote}})
		both := outputOf(r, chat.Message{Reasoning: "Hm.", Content: "At six.", Calls: []chat.Call{readNote}})
		scenario{name: "prose", members: none, outputs: []string{outputOf(r, prose)}, want: prose, legs: "f", healthy: true}.play(t, r)
		scenario{name: "only a call", members: none, outputs: []string{call, outputOf(r, prose)}, want: prose, legs: "fg"}.play(t, r)
		scenario{
			name: "prose and a call", members: none, outputs: []string{both}, want: prose, legs: "f",
			counter: "gasket_repairs_total", reason: "forbidden_call",
		}.play(t, r)
	})
}

func TestNoParallelCalls(t *testing.T) {
	onEveryShape(t, Setup{}, func(t *testing.T, r *Rig) {
		long := chat.Call{Name: "save_note", Arguments: `{"path": "a.md", "text": "` + longText(1000) + `"}`}
		two := outputOf(r, chat.Message{Reasoning: "Hm.", Calls: []chat.Call{readNote, long}})
		scenario{
			name: "the first is kept", members: []string{noteTools, `"parallel_tool_calls":false`}, outputs: []string{two}, legs: "f",
			want: chat.Message{Reasoning: "Hm.", Calls: []chat.Call{readNote}}, firstLeg: tokenCount(r, through(t, two, "a.md")) + certainWithin,
		}.play(t, r)
	})
}

func TestWithNoGrammarAForcedCallIsOpenedForTheModel(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Grammars: enginetest.Drop}})
	m := chat.Message{Reasoning: "Hm.", Calls: []chat.Call{readNote}}
	r.Play(enginetest.Prefer("Hm.</think>At six.", outputOf(r, m)))
	checkMessage(t, r.Chat(Body("When?", noteTools, `"tool_choice":"required"`)).Choice, m)
}
