package api

import (
	"slices"

	"gasket/chat"
	"gasket/internal/gateway/backend"
)

// Answer is one choice of a reply, folded from its events.
type Answer struct {
	// Items leaves out every call that was not finished.
	Items []Item
	// Tokens are all that the events carried.
	Tokens []backend.Token
	Finish chat.Finish
	// Stop is the stop string that ended the answer, if one did.
	Stop  string
	Usage chat.Usage
	Notes *backend.Notes

	call *Item // the open call
}

// Item is a stretch of reasoning, a stretch of content, or a call.
type Item struct {
	// Kind is chat.Reasoning, chat.Content or chat.CallStart.
	Kind backend.EventKind
	// Text holds a call's arguments.
	Text             []byte
	CallID, CallName string
	// Tokens are those that came with content.
	Tokens []backend.Token
}

// Add folds the next event into the answer.
func (a *Answer) Add(event *backend.Event) {
	known := len(a.Tokens)
	a.Tokens = AppendTokens(a.Tokens, event.Tokens)
	switch event.Kind {
	case backend.Reasoning, backend.Content:
		if event.Text != "" {
			a.addText(event, a.Tokens[known:])
		}
	case backend.CallStart:
		a.call = &Item{Kind: backend.CallStart, CallID: event.CallID, CallName: event.CallName}
	case backend.CallArguments:
		if a.call != nil {
			a.call.Text = append(a.call.Text, event.Text...)
		}
	case backend.CallEnd:
		if a.call != nil {
			if len(a.call.Text) == 0 {
				a.call.Text = []byte(NoArguments)
			}
			a.Items, a.call = append(a.Items, *a.call), nil
		}
	case backend.Done:
		a.Finish, a.Stop, a.Usage, a.Notes = event.Finish, event.Text, event.Usage, event.Notes
	}
}

func (a *Answer) addText(event *backend.Event, tokens []backend.Token) {
	if len(a.Items) == 0 || a.Items[len(a.Items)-1].Kind != event.Kind || a.call != nil {
		a.Items, a.call = append(a.Items, Item{Kind: event.Kind}), nil
	}
	item := &a.Items[len(a.Items)-1]
	item.Text = append(item.Text, event.Text...)
	if event.Kind == backend.Content {
		item.Tokens = append(item.Tokens, tokens...)
	}
}

// CutCall reports whether the answer ended inside a call.
func (a *Answer) CutCall() bool { return a.call != nil }

// NoArguments stands for the arguments of a call that has none.
const NoArguments = "{}"

// AppendTokens copies an event's tokens, which their source may use again.
func AppendTokens(kept, tokens []backend.Token) []backend.Token {
	for _, token := range tokens {
		token.Top = slices.Clone(token.Top)
		kept = append(kept, token)
	}
	return kept
}

// AddUsage adds one choice's usage to a reply's. The prompt counts once, with the cache hit of the first choice.
func AddUsage(total *chat.Usage, choice chat.Usage) {
	if total.Prompt == 0 {
		total.Prompt, total.Cached, total.CachedKnown = choice.Prompt, min(choice.Cached, choice.Prompt), choice.CachedKnown
	}
	total.Completion += choice.Completion
	total.Reasoning += choice.Reasoning
}
