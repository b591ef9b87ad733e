package parse_test

import (
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/mend"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/modeltest"
)

// parseWithIDs reads a whole output token by token. The parts at odd places are spelt out in ordinary tokens.
func parseWithIDs(t *testing.T, d *spec.Dialect, parts ...string) parse.Result {
	tokens := modeltest.Small(t, d.Name).Tokenizer
	p := parse.New(parse.Options{
		Dialect: d, Tools: contractTools, Strictness: parse.Never,
		IsControl: func(text string) bool { _, ok := tokens.Control(text); return ok },
	})
	var folder parse.Folder
	for i, part := range parts {
		for _, id := range tokens.EncodeString(part) {
			p.Feed(tokens.Bytes(id), i%2 == 0 && tokens.IsControl(id))
			folder.Add(p.Events())
		}
	}
	p.Finish(false)
	folder.Add(p.Events())
	return folder.Result(p.FinishReason())
}

func TestAControlTokenThatIsSpeltOutIsText(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		needsReasoning(t, d)
		before, after, _ := strings.Cut(d.Write(chat.Message{Reasoning: "It writes @ here.", Content: "Done."}), "@")
		for _, control := range modeltest.Small(t, d.Name).Tokenizer.Controls() {
			got := parseWithIDs(t, d, before, control.Text, after)
			if got.Reasoning != "It writes "+control.Text+" here." || got.Content != "Done." {
				t.Errorf("%s gives %+q", control.Text, got)
			}
		}
	})
}

func TestAWholeCallThatIsSpeltOutIsDelivered(t *testing.T) {
	call := chat.Call{Name: "run_shell", Arguments: `{"line":"ls"}`}
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		before, spelt := "Looking."+d.Calls.Lead, d.WriteCalls(call)
		if m := d.Messages; m != nil {
			before, spelt = m.Answer+"Looking.", m.Open+spelt+m.CallStop
		}
		got := parseWithIDs(t, d, before, spelt)
		if got.Content != "Looking." || len(got.Calls) != 1 || !sameCall(got.Calls[0], call) {
			t.Errorf("got %+q", got)
		}
	})
}

func TestACallThatIsSpeltOutIsValidated(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		output := d.WriteCalls(chat.Call{Name: "run_shell", Arguments: `{"line":"ls","dry_run":7}`})
		if m := d.Messages; m != nil {
			output = m.Open + output + m.CallStop
		}
		p := parse.New(parse.Options{Dialect: d, Tools: contractTools, Start: chat.InAnswer, Strictness: parse.Parameter, IsControl: func(string) bool { return true }})
		p.Feed([]byte(output), false)
		if p.Finish(false); p.Paused() == nil || p.Paused().Fault != mend.FailsSchema {
			t.Errorf("%q gives the pause %+v", output, p.Paused())
		}
	})
}
