// Package parser turns a model's raw output into reasoning, content and tool calls, as the output arrives.
//
// Well-formed output is read exactly, and is never changed. Damaged markup is mended where it can be read in only one
// way; a call that cannot is left out, with an event that says so. No output is an error, and how it is cut into
// pieces changes nothing. docs/parsing.md gives the rules.
package parser

import (
	"slices"

	"gasket/chat"
	"gasket/dialect"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
)

// Options describe one output. OptionsFor takes them from a request.
type Options struct {
	// Tools are the declared tools. Their schemas give the types of arguments that a dialect writes as bare text.
	Tools []chat.Tool
	// NoCalls leaves every call out.
	NoCalls bool
	// Start says where the prompt ended, such as inside reasoning.
	Start chat.Start
	// EarlierCalls is the number of calls in the conversation so far.
	EarlierCalls int
	// OpenCode is the fence or the backticks of Markdown code that the prompt has left open.
	OpenCode string
	// IsControl says whether a text is a control token of the model. If it is set, such a marker counts only
	// when it comes through FeedControl, so the model can write about its own markup.
	IsControl func(text string) bool
}

// OptionsFor returns the options for the reply to a request, whose prompt ends at start.
func OptionsFor(d *dialect.Dialect, req *chat.Request, start chat.Start) Options {
	o := parse.Options{Dialect: (*spec.Handle)(d).Dialect(), Start: start}
	o.Follow(req)
	return Options{
		Tools: req.Tools, NoCalls: req.ToolChoice.Mode == chat.ChoiceNone, Start: o.Start, EarlierCalls: o.EarlierCalls, OpenCode: o.OpenCode,
	}
}

// Event is one result of parsing. Events come in the order of the output, and are never taken back.
type Event struct {
	Kind Kind
	// Text is the next piece of the content or the reasoning, as valid UTF-8, or the name of a repair.
	Text string
	// Call is whole, and its arguments are a JSON object. Its ID is left for the caller to choose.
	Call chat.Call
}

// Kind is the kind of an Event.
type Kind string

// The kinds of an Event.
const (
	Content   Kind = "content"
	Reasoning Kind = "reasoning"
	Call      Kind = "call"
	// Repair reports that something was mended or left out.
	Repair Kind = "repair"
)

// Result is all the events of an output, joined.
type Result struct {
	Reasoning, Content string
	Calls              []chat.Call
	// Repairs is empty for a healthy output.
	Repairs []string
	Finish  chat.Finish
}

// Parser reads one output, and keeps all of it. It is not safe for concurrent use.
type Parser struct {
	inner    *parse.Parser
	stops    []string
	folder   parse.Folder
	finished bool
}

// New returns a parser at the start of an output.
func New(d *dialect.Dialect, o Options) *Parser {
	s := (*spec.Handle)(d).Dialect()
	return &Parser{stops: s.StopTokens, inner: parse.New(parse.Options{
		Dialect: s, Tools: o.Tools, NoCalls: o.NoCalls, Start: o.Start, EarlierCalls: o.EarlierCalls, OpenCode: o.OpenCode,
		IsControl: o.IsControl, Strictness: parse.Never,
	})}
}

// Feed parses the next piece of output, which may end in the middle of a marker or a character.
// The output must keep its control tokens, apart from the stop token.
func (p *Parser) Feed(text string) []Event {
	return p.step(func() { p.inner.Feed([]byte(text), false) })
}

// FeedControl parses one control token. One of the dialect's stop tokens finishes the output.
func (p *Parser) FeedControl(token string) []Event {
	if slices.Contains(p.stops, token) {
		return p.step(func() { p.inner.Stopped(token); p.finished = true })
	}
	return p.step(func() { p.inner.Feed([]byte(token), true) })
}

// Finish ends the output, and returns what was held back. cut says that a token limit ended it.
// A finished parser takes nothing more.
func (p *Parser) Finish(cut bool) []Event {
	return p.step(func() { p.inner.Finish(cut); p.finished = true })
}

func (p *Parser) step(advance func()) (events []Event) {
	if p.finished {
		return nil
	}
	advance()
	parsed := p.inner.Events()
	p.folder.Add(parsed)
	for _, e := range parsed {
		switch e.Kind {
		case parse.Content:
			events = append(events, Event{Kind: Content, Text: string(e.Text)})
		case parse.Reasoning:
			events = append(events, Event{Kind: Reasoning, Text: string(e.Text)})
		case parse.Call:
			events = append(events, Event{Kind: Call, Call: chat.Call{Name: e.Name, Arguments: string(e.Text)}})
		case parse.Repaired:
			events = append(events, Event{Kind: Repair, Text: string(e.Repair)})
		case parse.Arguments, parse.Draft:
		}
	}
	return events
}

// Result returns the events so far, joined. Its Finish is empty until the output is finished.
func (p *Parser) Result() Result {
	folded := p.folder.Result(p.inner.FinishReason())
	result := Result{Reasoning: folded.Reasoning, Content: folded.Content, Calls: slices.Clone(folded.Calls)}
	if p.finished {
		result.Finish = folded.Finish
	}
	for _, repair := range folded.Repairs {
		result.Repairs = append(result.Repairs, string(repair))
	}
	return result
}
