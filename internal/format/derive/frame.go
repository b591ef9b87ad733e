package derive

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/spec"
)

// draft is a dialect on its way to a file.
type draft struct {
	*Template
	spec.Dialect
	// header is what follows the question in every prompt, up to the markup of reasoning.
	header string
	// lastStop follows the last call where no block is open, so it ends the turn.
	lastStop string
}

// written returns the model's turn from the header on, with the stop token and what follows it.
func (d *draft) written(m chat.Message) string {
	if text, found := cutStart(d.turn(d.modes[0], m), d.header); found {
		return text
	}
	return ""
}

// output returns what a model writes for a message that has no reasoning, without any empty block for that.
func (d *draft) output(m chat.Message) string {
	text, _ := cutStart(untilStop(d.written(m), d.stops), strings.TrimSpace(d.Reasoning.Enter))
	text, _ = cutStart(text, strings.TrimSpace(d.Reasoning.Leave))
	return text
}

// findFrame finds what surrounds the reasoning and the answer.
func (d *draft) findFrame() error {
	in := d.modes[0]
	plain := d.turn(in, chat.Message{Content: answer})
	if !strings.Contains(plain, answer) {
		return fmt.Errorf("the chat template leaves out the assistant's answer")
	}
	d.header = d.commonStart(in.prompt, plain)
	if !d.findReasoning() && !d.seedReasoning() {
		d.findUnwrittenReasoning()
	}
	r := &d.Reasoning
	if rest, opens := cutEnd(d.header, r.Leave); opens && r.Enter != "" && len(d.markers(r.Leave)) == 1 {
		d.header = rest
	}
	d.header, _ = cutEnd(d.header, r.Enter)
	for _, m := range d.modes {
		_, opens := cutEnd(m.prompt, r.Enter)
		r.PromptOpens = r.PromptOpens || opens || r.Enter == "" && r.Leave != ""
		if output, found := cutStart(d.turn(m, chat.Message{Content: answer}), m.prompt); found && !opens && r.Enter != "" {
			_, lone := cutStart(output, r.Leave)
			r.LoneCloser = r.LoneCloser || lone
		}
	}
	d.findAnswer()
	return nil
}

// findReasoning reads the markup off a turn with reasoning, if the template writes one.
func (d *draft) findReasoning() bool {
	in, r := d.modes[0], &d.Reasoning
	before, rest, found := strings.Cut(d.turn(in, chat.Message{Reasoning: thought, Content: answer}), thought)
	r.Leave, _, _ = strings.Cut(rest, answer)
	if found && !strings.Contains(rest, answer) {
		return false
	}
	if !found {
		// Some keep the reasoning only of a turn with calls.
		m := calling(oneArgument)
		m.Reasoning = thought
		before, rest, found = strings.Cut(d.turn(in, m), thought)
		closer := d.leadingMarker(rest)
		if !found || closer == "" || !strings.Contains(rest, firstValue) {
			return false
		}
		r.Leave = leadingSpace(rest) + closer
		r.Leave += leadingSpace(rest[len(r.Leave):])
	}
	if blank(r.Leave) {
		r.Leave = ""
		return false
	}
	d.header = d.commonStart(d.header, before)
	opener, _ := cutStart(before, d.header)
	if r.Enter = trimLeft(opener); r.Enter == "" {
		// Every turn has the opener, if there is one, so it shows only by its likeness to the closer.
		last := d.lastMarker(before)
		if start, isLast := cutEnd(before, last); isLast && (closes(last, d.firstMarker(r.Leave)) || thoughtWord.MatchString(last) || d.differsOff(last)) {
			r.Enter = before[len(start):]
		}
	}
	// What an answer has before it in any turn is no part of the closer.
	closer := d.leadingMarker(r.Leave)
	plain, _, _ := strings.Cut(d.written(chat.Message{Content: answer}), answer)
	if closer != "" {
		_, after, _ := strings.Cut(r.Leave, closer)
		r.Leave = strings.TrimSuffix(r.Leave, d.commonEnd(after, plain))
	} else if _, after, found := strings.Cut(trimLeft(r.Leave), "\n"); found {
		r.Leave = strings.TrimSuffix(r.Leave, d.commonEnd(after, plain))
	}
	return true
}

// differsOff reports whether the prompt for no reasoning lacks the marker.
func (d *draft) differsOff(marker string) bool {
	return !strings.Contains(d.modes[len(d.modes)-1].prompt, marker)
}

var thoughtWord = regexp.MustCompile(`(?i)think|thought|reason|inner`)

// findUnwrittenReasoning serves a template that leaves all reasoning out of old turns. Its pair of markers shows
// in a prompt, in the source that takes the reasoning out, or in the vocabulary.
func (d *draft) findUnwrittenReasoning() {
	var extras []string
	for _, m := range d.modes {
		extra, _ := cutStart(m.prompt, d.commonStart(m.prompt, d.turn(m, chat.Message{Content: answer})))
		extras = append(extras, extra)
	}
	inPrompts := d.markers(strings.Join(extras, "\n"))
	known := slices.Concat(inPrompts, d.markers(d.Template.Template), d.Controls)
	for _, opener := range known {
		if !thoughtWord.MatchString(opener) && !slices.Contains(inPrompts, opener) {
			continue
		}
		if i := slices.IndexFunc(known, func(closer string) bool { return closes(opener, closer) }); i >= 0 {
			d.Reasoning.Enter, d.Reasoning.Leave = opener, known[i]
			for _, extra := range extras {
				// Words may belong to the opener.
				if _, inside, found := strings.Cut(extra, opener); found {
					inside, _, _ = strings.Cut(inside, known[i])
					d.Reasoning.Enter = opener + strings.TrimSpace(inside)
					if strings.Contains(inside, "\n") {
						d.Reasoning.Enter += "\n"
					}
				}
			}
			return
		}
	}
}

// findAnswer finds the wrapper around the answer, and what closes every turn.
func (d *draft) findAnswer() {
	before, after, _ := strings.Cut(d.output(chat.Message{Content: answer}), answer)
	a := &d.Answer
	if !blank(before) {
		a.Open = before
		if !strings.HasPrefix(d.written(chat.Message{Content: answer}), before) {
			a.Open = trimLeft(before)
		}
	}
	a.Close = trimRight(after)
	if closer := d.firstMarker(d.Reasoning.Leave); a.Open != "" && slices.Contains(d.stops, closer) {
		a.Close += closer // It ends every message, so it cannot stop the turn.
	}
	if d.writesCalls {
		calls := trimRight(d.output(calling(oneArgument)))
		if end := d.commonEnd(a.Close, calls); d.leadingMarker(end) != "" {
			a.Close, d.End = strings.TrimSuffix(a.Close, end), end
		}
		if a.Close = trimRight(a.Close); a.Open != "" {
			_, a.Always = cutStart(calls, a.Open+a.Close)
		}
	}
}
