package e2e

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/enginetest"
)

func TestACallInTheReasoningIsHeldToItsSchema(t *testing.T) {
	strictTools := strings.ReplaceAll(noteTools, `"parameters":`, `"strict":true,"parameters":`)
	pathless := chat.Call{Name: "save_note", Arguments: `{"text": "At six."}`}
	undeclared := chat.Call{Name: "burn_letter", Arguments: `{"path": "moon.md"}`}
	for _, c := range []struct {
		dialect, level, tools string
		draft                 chat.Call
		isRefused             bool
	}{
		{"deepseek_v4", "function", strictTools, pathless, true},
		{"hermes", "parameter", noteTools, undeclared, true},
		{"hermes", "function", noteTools, pathless, false},
	} {
		r := NewRig(t, Setup{Dialect: c.dialect, Flags: []string{"--strict", c.level}})
		d := r.Model.Dialect
		drafting := func(draft chat.Call, ending string, want chat.Call, legs string) scenario {
			return scenario{
				name: c.dialect + " at " + c.level + ", " + draft.Name + ending, members: []string{c.tools}, finish: chat.FinishToolCalls, legs: legs,
				script: func() enginetest.Script {
					return func(request enginetest.Request) enginetest.Output {
						if strings.Contains(request.Text, handOver) {
							return enginetest.Output{Text: d.WriteCalls(saveNote)}
						}
						return enginetest.Output{Text: openThought(r, "Hm.\n") + d.WriteCalls(draft) + ending}
					}
				},
				checkReply: func(t *testing.T, got Reply) { checkCalls(t, got.Calls, []chat.Call{want}) },
			}
		}
		drafting(readNote, "", readNote, "f").play(t, r)
		if !c.isRefused {
			drafting(c.draft, "", c.draft, "f").play(t, r)
			continue
		}
		for _, ending := range []string{"", d.Reasoning.Leave} {
			drafting(c.draft, ending, saveNote, "ff").play(t, r)
		}
	}
}

func TestACallWithNoOpenerIsHeldToItsSchema(t *testing.T) {
	r := NewRig(t, Setup{Dialect: "hermes", Flags: []string{"--strict", "parameter"}})
	want := chat.Message{Calls: []chat.Call{saveNote}}
	for _, arguments := range []string{`{"copies": "many"}`, `{"path": "潮.md"}`} {
		scenario{
			name: arguments, members: []string{noteTools}, want: want, legs: "fg", counter: rewinds, reason: "fails_schema",
			outputs: []string{`{"name": "save_note", "arguments": ` + arguments + `}`, outputOf(r, want)},
		}.play(t, r)
	}
}
