package parser

import (
	"strings"

	"gasket/internal/chat"
	"gasket/internal/dialect"
)

// Result is the events of an output, folded.
type Result struct {
	Reasoning, Content string
	Calls              []chat.Call
	Repairs            []Repair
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

// Clean takes leaked markup out of an old assistant message, which would teach the model to leak again.
// Quoted markup stays, and inline reasoning is returned apart. A message with no markup comes back as it is.
func Clean(d *dialect.Dialect, content string) (reasoning, text string) {
	if !lexiconOf(d).mayOccurIn(content) {
		return "", content
	}
	options := Options{Dialect: d, Start: InAnswer, Endless: true}
	if closer := d.Reasoning.Close; d.Messages == nil && closer != "" && strings.Contains(content, closer) {
		// A closer with no opener ends reasoning that the prompt had opened.
		options.Start = InReasoning
		if result := Parse(options, []byte(content), false, 0); result.Content != "" && !strings.Contains(content, d.Reasoning.Open) {
			return result.Reasoning, result.Content
		}
		options.Start = Fresh
	}
	result := Parse(options, []byte(content), false, 0)
	if len(result.Repairs) == 0 && result.Reasoning == "" && !strings.Contains(content, d.Reasoning.Open) {
		return "", content
	}
	return result.Reasoning, result.Content
}

func (l *lexicon) mayOccurIn(text string) bool {
	for _, literal := range l.literals {
		if strings.Contains(text, literal.Text) {
			return true
		}
	}
	for _, sigil := range l.sigils {
		if strings.Contains(text, sigil.text) {
			return true
		}
	}
	return len(l.entries) > 0 && strings.Contains(text, "<")
}
