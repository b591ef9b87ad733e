package reply

import (
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/gateway/backend"
)

// preview is a call whose arguments are still coming.
type preview struct {
	arguments []byte
	// echoes holds the rest of each earlier call that this one has so far repeated.
	echoes []string
	// shown is set once the client has the arguments so far.
	shown bool
}

// stream shows the next piece of a call, unless the call may yet prove to be a repeat: what is shown cannot be held.
func (w *Writer) stream(name string, piece []byte) {
	if !w.takesCalls() {
		return
	}
	open, text := w.open, string(piece)
	if open.arguments == nil {
		open.echoes = slices.Clone(w.previewed[name])
	}
	open.arguments, open.echoes = append(open.arguments, piece...), restsAfter(open.echoes, text)
	if !open.shown && len(open.echoes) == 0 {
		w.releaseRepeats(false)
		w.startCall("", name)
		open.shown, text = true, string(open.arguments)
	}
	if w.open = open; open.shown {
		w.add(backend.Event{Kind: backend.CallArguments, Text: text})
	}
}

// restsAfter keeps, in place, what follows prefix in each text that has it.
func restsAfter(texts []string, prefix string) []string {
	rests := texts[:0]
	for _, text := range texts {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			rests = append(rests, rest)
		}
	}
	return rests
}

// notePreviewed keeps a call as it ended, and also as it was shown if it was mended after that.
func (w *Writer) notePreviewed(call chat.Call, shown string) {
	if w.previewed == nil {
		w.previewed = map[string][]string{}
	}
	w.previewed[call.Name] = append(w.previewed[call.Name], call.Arguments)
	if !strings.HasPrefix(call.Arguments, shown) {
		w.previewed[call.Name] = append(w.previewed[call.Name], shown)
	}
}
