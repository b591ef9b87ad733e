package backend

import "gasket/chat"

// Event is one step of a reply. A reply that is not streamed is its events, folded.
type Event struct {
	Kind EventKind
	// Choice says which of a request's replies the event belongs to.
	Choice int
	// Text is valid UTF-8: reasoning, content, a piece of arguments, or the stop string that ended the reply.
	Text string
	// CallID and CallName belong to CallStart.
	CallID, CallName string
	// Tokens are those generated since the last event, if the request asked for ids or log-probabilities.
	Tokens []Token
	// Generated counts the choice's tokens so far.
	Generated int
	// Finish, Usage and Notes belong to Done. Notes is nil for a healthy choice.
	Finish chat.Finish
	Usage  chat.Usage
	Notes  *Notes
}

// EventKind is the kind of an Event. Reasoning, content and calls may come in any order,
// but nothing of the same choice comes between a call's start and its end.
type EventKind uint8

const (
	// Reasoning is a piece of the model's thoughts.
	Reasoning EventKind = iota + 1
	// Content is a piece of the answer.
	Content
	// CallStart opens a call. A held call comes as start, arguments and end in one batch.
	CallStart
	// CallArguments is a piece of the open call's JSON arguments.
	CallArguments
	// CallEnd says that the open call is whole. A call whose arguments were streamed and then cut
	// or found broken gets none: the next event of another kind abandons it.
	CallEnd
	// Done is the last event of a choice.
	Done
)

// TokenBytes is the memory that a Token takes, with a short text.
const TokenBytes = 72

// Token is one generated token. Text and Logprob are set when log-probabilities were asked for.
type Token struct {
	ID int32
	// Text holds the token's bytes, which may be part of a character.
	Text    string
	Logprob float64
	// Unscored says that the engine gave no log-probability, as for a drafted token or one that gasket inserted.
	Unscored bool
	// Top lists the likeliest tokens at this place.
	Top []Token
}
