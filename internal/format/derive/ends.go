package derive

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gasket/chat"
)

// ends is how a template closes the model's turns, and opens those of others.
type ends struct {
	// stops end a turn, and are no part of the output.
	stops []string
	// others are the markers between the turns.
	others []string
}

var compound = regexp.MustCompile(`(<[^<>\s]+>)([a-z_]+)(<[^<>\s]+>)`)

// findMarkers makes the lexer. It looks for markers of several parts only in what the template itself wrote of a turn.
func (t *Template) findMarkers() {
	everything := calling(twoArguments)
	everything.Reasoning, everything.Content = thought, answer
	var all, own strings.Builder
	for _, m := range []chat.Message{{Content: answer}, {Reasoning: thought, Content: answer}, calling(twoArguments), everything} {
		text, _ := t.render(t.modes[0], m, chat.Message{Role: chat.User, Content: nextQuestion})
		all.WriteString(text.String)
		text, _ = t.render(t.modes[0], m)
		all.WriteString(text.String)
		_, turn, _ := strings.Cut(text.String, question)
		turn, _ = cutStart(turn, t.modes[0].prompt)
		at := len(text.String) - len(turn)
		for _, span := range text.Untrusted {
			if span.End > at {
				own.WriteString(text.String[at:max(at, span.Start)] + "\n")
				at = span.End
			}
		}
		own.WriteString(text.String[at:] + "\n")
	}
	// Two tokens with different words between them are one marker.
	var spellings []string
	words := map[string]string{}
	for _, match := range compound.FindAllStringSubmatch(own.String(), -1) {
		spelling := match[1] + "{words}" + match[3]
		if words[spelling] = cmp.Or(words[spelling], match[2]); words[spelling] != match[2] && !slices.Contains(spellings, spelling) {
			spellings = append(spellings, spelling)
		}
	}
	// So is a tag with a prefix that all tags of a call have.
	call := t.turn(t.modes[0], calling(twoArguments))
	_, rest, _ := strings.Cut(call, firstValue)
	if prefix, _, found := strings.Cut(rest, "</"); found && prefix != "" && !strings.ContainsAny(prefix, " \n\"") && strings.Count(call, prefix+"<") >= 6 {
		t.sigil, spellings = prefix, append(spellings, prefix+"<{words}>")
	}
	t.lexer = newLexer(all.String()+t.Template, t.Controls, spellings)
}

func (t *Template) findEnds() {
	in, said := t.modes[0], chat.Message{Content: answer}
	_, last, _ := strings.Cut(t.turn(in, said), answer)
	_, gap, _ := strings.Cut(t.turn(in, said, chat.Message{Role: chat.User, Content: nextQuestion}), answer)
	gap, _, _ = strings.Cut(gap, nextQuestion)
	closing := t.commonStart(last, gap)
	stop := cmp.Or(t.knownStop(closing), t.lastMarker(closing), t.lastMarker(last), t.firstMarker(gap))
	if _, opensNext := cutEnd(last, in.prompt); opensNext {
		// The next header is no stop. The question's own closer is, if the answer has it too.
		if stop = t.firstMarker(in.prompt); !strings.Contains(closing, stop) {
			stop = t.firstMarker(last)
		}
		stop = cmp.Or(t.knownStop(closing), stop)
	}
	t.addStop(stop)
	t.others = t.markers(gap[len(closing):] + in.prompt)
	if !t.writesCalls {
		return
	}

	_, last, _ = strings.Cut(t.turn(in, calling(oneArgument)), firstValue)
	last, _ = cutEnd(last, in.prompt)
	if stop != "" && strings.Contains(last, stop) {
		return
	}
	// A turn with calls ends in a token of its own, or else where the result begins.
	calls := t.turn(in, calling(oneArgument, oneArgument))
	calls, _ = cutStart(calls, t.commonStart(in.prompt, calls))
	marker := t.lastMarker(last)
	_, isLast := cutEnd(last, marker)
	isMarkup := strings.Count(calls, marker) > 1 ||
		!slices.Contains(t.Stops, marker) && slices.ContainsFunc(t.markers(calls), func(opener string) bool { return closes(opener, marker) })
	if isLast && !isMarkup {
		t.addStop(marker)
		return
	}
	_, gap, _ = strings.Cut(t.turn(in, calling(oneArgument), chat.Message{Role: chat.ToolResult, Content: result}), firstValue)
	if gap, found := cutStart(gap, last); found && strings.Contains(gap, result) {
		t.addStop(t.leadingMarker(gap))
	}
}

// knownStop returns the first marker in the text that the model's files name as the end of a turn.
func (t *Template) knownStop(text string) string {
	for _, marker := range t.markers(text) {
		if slices.Contains(t.Stops, marker) {
			return marker
		}
	}
	return ""
}

func (t *Template) addStop(marker string) {
	if marker != "" && !slices.Contains(t.stops, marker) {
		t.stops = append(t.stops, marker)
	}
}

// untilStop returns the text before the first of the stops.
func untilStop(text string, stops []string) string {
	for _, stop := range stops {
		if stop != "" {
			text, _, _ = strings.Cut(text, stop)
		}
	}
	return text
}
