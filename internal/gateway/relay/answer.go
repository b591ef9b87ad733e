package relay

import (
	"bytes"
	"slices"
	"sync/atomic"

	"gasket/chat"
	"gasket/internal/format/mend"
	"gasket/internal/format/parse"
)

// Where a family's prompt opens the reasoning, an upstream with no reasoning parser sends "thought</think>answer"
// as content. Nothing in the first bytes tells that from a plain answer, so the first reply is held until it shows
// which it is, and later ones are taken to begin the same way.

// opening is how an upstream's content begins.
type opening int32

const (
	unknown opening = iota
	beginsWithAnswer
	beginsWithThought
)

// openings remembers one for requests that leave thinking alone, one for those that ask for it, and one for the rest.
type openings [3]atomic.Int32

func (h *openings) of(req *chat.Request) *atomic.Int32 {
	switch {
	case req.Thinking != nil && !*req.Thinking || req.Effort == "none":
		return &h[0]
	case req.Thinking != nil || req.Effort != "":
		return &h[1]
	case len(req.TemplateArgs) > 0:
		// The arguments may switch thinking either way, so nothing that is learnt holds for the next request.
		return new(atomic.Int32)
	}
	return &h[2]
}

// maxUndecided is the most content that is held to learn how an upstream's content begins.
const maxUndecided = 256 << 10

// answer parses an upstream's content.
type answer struct {
	options parse.Options
	opening *atomic.Int32
	// parser is nil while the content waits in undecided.
	parser    *parse.Parser
	undecided []byte
	// afterReasoning is set if the upstream has sent this reply's reasoning apart.
	afterReasoning bool
}

func (a *answer) followsReasoning() {
	a.afterReasoning = true
	a.opening.Store(int32(beginsWithAnswer))
}

func (a *answer) feed(text string) []parse.Event {
	if a.parser != nil {
		return a.parse([]byte(text))
	}
	reasoning, seen := &a.options.Dialect.Reasoning, len(a.undecided)
	a.undecided = append(a.undecided, text...)
	known := opening(a.opening.Load())
	switch {
	case !reasoning.PromptOpens || a.afterReasoning || a.options.Start == chat.InAnswer || known == beginsWithAnswer:
	case known == beginsWithThought:
		a.options.Start = chat.InReasoning
	case bytes.HasPrefix(bytes.TrimLeft(a.undecided[:min(len(a.undecided), 64)], " \n"), []byte(reasoning.Open)):
	case bytes.Contains(a.undecided[max(0, seen-len(reasoning.Close)):], []byte(reasoning.Close)):
		return a.decideByCloser()
	case len(a.undecided) < maxUndecided && !a.endsTurn(seen):
		return nil
	}
	return a.decide()
}

// endsTurn reports whether the held content has just closed a block of calls, after which the upstream must be stopped.
func (a *answer) endsTurn(seen int) bool {
	closer := bytes.TrimSpace([]byte(a.options.Dialect.Calls.BlockClose))
	return len(closer) > 0 && bytes.Contains(a.undecided[max(0, seen-len(closer)):], closer)
}

// decideByCloser takes what came before the reasoning's closer for reasoning, unless the closer is quoted.
func (a *answer) decideByCloser() []parse.Event {
	closer := []byte(a.options.Dialect.Reasoning.Close)
	if at := bytes.LastIndex(a.undecided, closer); at > 0 && a.undecided[at-1] == '`' {
		return nil
	}
	a.options.Start = chat.InReasoning
	a.opening.Store(int32(beginsWithThought))
	return a.decide()
}

// decide stops waiting.
func (a *answer) decide() []parse.Event {
	if a.parser != nil || len(a.undecided) == 0 {
		return nil
	}
	if a.options.Dialect.Messages != nil && a.afterReasoning && a.options.Start == chat.Fresh {
		a.options.Start = chat.BeforeHeader
	}
	a.parser = parse.New(a.options)
	held := a.undecided
	a.undecided = nil
	return a.parse(held)
}

func (a *answer) parse(text []byte) []parse.Event {
	a.parser.Feed(text, false)
	events := a.parser.Events()
	if hasRepair(events, mend.StrayMarker) && !a.afterReasoning {
		a.opening.Store(int32(unknown)) // it may have been the closer of reasoning that was taken for the answer
	}
	return events
}

func hasRepair(events []parse.Event, repair mend.Repair) bool {
	return slices.ContainsFunc(events, func(e parse.Event) bool { return e.Repair == repair })
}

func (a *answer) finish(cut bool) []parse.Event {
	wasUndecided := a.parser == nil
	var events []parse.Event
	for _, event := range a.decide() {
		event.Text = bytes.Clone(event.Text)
		events = append(events, event)
	}
	if a.parser == nil {
		return nil
	}
	a.parser.Finish(cut)
	switch {
	case cut:
	case wasUndecided:
		a.opening.Store(int32(beginsWithAnswer))
	case placeOf(a.parser) == parse.Thinking:
		a.opening.Store(int32(unknown))
	}
	return append(events, a.parser.Events()...)
}

// placeOf and heldBy take a parser that may not have begun.
func placeOf(p *parse.Parser) parse.Place {
	if p == nil {
		return parse.Undecided
	}
	place, _ := p.Place()
	return place
}

func heldBy(p *parse.Parser) int {
	if placeOf(p) != parse.Calling {
		return 0
	}
	return len(p.Output()) - p.Settled()
}

func (a *answer) output() []byte {
	if a.parser == nil {
		return nil
	}
	return a.parser.Output()
}
