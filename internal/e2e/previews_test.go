package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gasket/internal/chat"
)

func TestCallsThatComeRoundWhileArgumentsStream(t *testing.T) {
	readOther := chat.Call{Name: readNote.Name, Arguments: `{"path": "moonrise.md"}`}
	for _, name := range []string{"deepseek_v4", "hermes"} {
		r := NewRig(t, Setup{Dialect: name, Flags: []string{"--stream-arguments"}})
		d := r.Model.Dialect
		for _, calls := range [][]chat.Call{{readNote}, {readNote, saveNote, readOther}} {
			m := chat.Message{Reasoning: "Again.", Calls: calls}
			first := strings.TrimSuffix(outputOf(r, m), d.Calls.BlockClose)
			head := d.Calls.HeadOf(calls[0].Name, 0)
			round := d.Calls.Between + head + strings.TrimPrefix(first, through(t, first, head))
			scenario{
				name: fmt.Sprintf("%s, %d a round", name, len(calls)), members: []string{noteTools, `"max_tokens":2000`}, script: thinksOn(first, round),
				want: m, legs: "f", counter: guards, reason: "repeated_calls",
			}.play(t, r)
		}
		for _, calls := range [][]chat.Call{{readNote, readNote}, {readNote, readNote, readOther, readNote}} {
			m := chat.Message{Reasoning: "Twice.", Calls: calls}
			scenario{name: name + ", twice on purpose", members: []string{noteTools}, outputs: []string{outputOf(r, m)}, want: m, legs: "f"}.play(t, r)
		}
	}
}
