package parse

import (
	"strings"

	"gasket/chat"
	"gasket/internal/format/mend"
	"gasket/internal/format/reader"
)

// Result is the events of an output, folded.
type Result struct {
	Reasoning, Content string
	Calls              []chat.Call
	Repairs            []mend.Repair
	Finish             chat.Finish
}

// Folder gathers events into a Result.
type Folder struct {
	text   [2]strings.Builder
	result Result
}

// Add takes the next events.
func (f *Folder) Add(events []Event) {
	for _, event := range events {
		switch event.Kind {
		case Content, Reasoning:
			f.text[event.Kind].Write(event.Text)
		case Call:
			f.result.Calls = append(f.result.Calls, chat.Call{Name: event.Name, Arguments: string(event.Text)})
		case Repaired:
			f.result.Repairs = append(f.result.Repairs, event.Repair)
		case Arguments, Draft:
		}
	}
}

// Result returns all that was added.
func (f *Folder) Result(finish chat.Finish) Result {
	f.result.Content, f.result.Reasoning, f.result.Finish = f.text[Content].String(), f.text[Reasoning].String(), finish
	return f.result
}

// Parse reads a whole output by the rules alone, chunk bytes at a time, or all at once if chunk is 0.
func Parse(options Options, output []byte, cut bool, chunk int) Result {
	options.Strictness = Never
	p := New(options)
	var folder Folder
	for len(output) > 0 {
		n := len(output)
		if chunk > 0 {
			n = min(n, chunk)
		}
		p.Feed(output[:n], false)
		folder.Add(p.Events())
		output = output[n:]
	}
	p.Finish(cut)
	folder.Add(p.Events())
	return folder.Result(p.FinishReason())
}

// MendCall applies the rules for names and arguments to a call that another parser has read, such as an upstream's.
// ok is false if the call cannot be read in only one way.
func MendCall(options Options, name string, arguments []byte) (call chat.Call, repairs []mend.Repair, ok bool) {
	return lexiconOf(options.Dialect).Relayed(&reader.Tools{Declared: options.Tools, Limits: options.SchemaLimits}, name, arguments)
}
