package derive

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/lenient"
	"gasket/internal/format/parse"
	"gasket/internal/format/proof"
	"gasket/internal/format/scan"
	"gasket/internal/format/spec"
)

// Verdict is how a dialect reads a turn, from the best to the worst.
type Verdict uint8

// The verdicts.
const (
	Skipped Verdict = iota
	Exact
	// Spaced is for a turn that is read exactly, but that the dialect would write with other white space.
	Spaced
	// Mended is for a turn that is read rightly, but only with a repair.
	Mended
	Misread
)

// Result is the verdict on one sample turn.
type Result struct {
	proof.Sample
	Verdict Verdict
	// Output is what the template wrote, and Reasons say why the verdict is not Exact.
	Output  string
	Reasons []string
}

// Report has a result for each sample.
type Report []Result

// Worst returns the first result with the worst verdict.
func (r Report) Worst() Result {
	return slices.MaxFunc(r, func(a, b Result) int { return int(a.Verdict) - int(b.Verdict) })
}

func (r Result) Error() string {
	if r.Output == "" {
		return r.Reasons[0]
	}
	return fmt.Sprintf("for %s the template writes %q, and %s", r.Name, r.Output, r.Reasons[0])
}

// refusal says why a derived dialect cannot be used. It may need a repair where a template is at odds with itself,
// but not for every call, which would show that its strings are wrong.
func (r Report) refusal(hasCalls bool) error {
	worst := r.Worst()
	readsCall := slices.ContainsFunc(r, func(r Result) bool {
		return len(r.Calls) > 0 && r.Literal && (r.Verdict == Exact || r.Verdict == Spaced)
	})
	if worst.Verdict == Misread || worst.Verdict == Mended && (!readsCall || len(worst.Calls) == 0) {
		return worst
	}
	if r[0].Verdict == Skipped || hasCalls && !readsCall {
		return errors.New("the template writes too few of the sample turns to prove it")
	}
	return nil
}

// samples adds turns that show whether a dialect takes too much for markup.
func samples(d *spec.Dialect) []proof.Sample {
	padded := chat.Call{ID: "sample000", Name: "save_note", Arguments: `{"body": "` + paddedText + `\n\n"}`}
	code := "Try this:\n```json\n{\"a\": [1, {\"b\": \"<c>\"}]}\n```\nThen [see](it), and call f(x=1) - or not."
	for _, marker := range d.OwnMarkers() {
		if marker.Text != marker.Pattern && scan.IsLetter(marker.Text[0]) {
			code += " Set " + marker.Text + "5 first."
		}
	}
	return append(proof.Samples(),
		proof.Sample{Name: "space around a string", Message: chat.Message{Calls: []chat.Call{padded}}},
		proof.Sample{Name: "an answer with code", Message: chat.Message{Content: code}, Literal: true})
}

const paddedText = "  indented"

// Prove writes each sample with the template, with reasoning on and off, and reads it back with the dialect.
func (t *Template) Prove(d *spec.Dialect) (report Report) {
	for _, sample := range samples(d) {
		worst := Result{Sample: sample, Reasons: []string{"the template does not write such a turn"}}
		for _, written := range t.write(d, sample.Message) {
			if result := t.judge(d, sample, written); result.Verdict > worst.Verdict || worst.Verdict == Skipped {
				worst = result
			}
		}
		if marker := t.unclosed(); worst.Output == "" && len(report) == 0 && marker != "" {
			worst.Verdict, worst.Reasons = Misread, []string{"its prompt ends with " + marker + ", which no turn has"}
		}
		report = append(report, worst)
	}
	return append(report, t.proveClosers(d)...)
}

// proveClosers returns a result if the template escapes a closer inside a raw string, in a way that is misread.
// Where it escapes none, such a string is in doubt for any reader, and is no evidence.
func (t *Template) proveClosers(d *spec.Dialect) Report {
	c := &d.Calls
	for _, closer := range []string{strings.ReplaceAll(c.Parameter.Close, "{key}", "body"), cmp.Or(c.QuoteClose, c.Quote), spec.CDATAClose} {
		if blank(closer) || c.Parameter.Open+c.Quote == "" {
			continue
		}
		value := "one" + strings.TrimSpace(closer) + "two"
		call := chat.Call{ID: "sample000", Name: "save_note", Arguments: `{"body": ` + string(lenient.AppendString(nil, []byte(value))) + `}`}
		sample := proof.Sample{Name: "a closer in a string", Message: chat.Message{Calls: []chat.Call{call}}}
		for _, written := range t.write(d, sample.Message) {
			if result := t.judge(d, sample, written); result.Verdict == Misread && !strings.Contains(written.output, value) {
				return Report{result}
			}
		}
	}
	return nil
}

// unclosed returns a marker that a prompt has and an old answer lacks, so that what the model writes after it is not known.
func (t *Template) unclosed() string {
	in := t.modes[0]
	text := t.turn(in, chat.Message{Content: answer})
	if !strings.Contains(text, answer) {
		return ""
	}
	return t.lastMarker(in.prompt[len(t.commonStart(in.prompt, text)):])
}

// turn is what a model writes after a prompt.
type turn struct {
	output string
	start  chat.Start
}

// write returns the message as it follows each prompt. If it follows none, it is taken from the header on,
// since a prompt may open reasoning, or close it, where an old turn has none.
func (t *Template) write(d *spec.Dialect, m chat.Message) (turns []turn) {
	if len(m.Calls) > 0 && !t.writesCalls {
		return nil
	}
	stops := slices.Concat(d.StopTokens, t.Stops, t.stops)
	// What closes a message inside the turn is no stop.
	stops = slices.DeleteFunc(stops, func(stop string) bool {
		return strings.Contains(d.Reasoning.Leave+d.Answer.Close+d.End+d.Calls.Tail+d.Calls.BlockClose, stop)
	})
	var loose []turn
	for _, in := range t.modes {
		text := t.turn(in, m)
		start := Start(d, in.prompt)
		if output, found := cutStart(text, in.prompt); found && text != "" {
			if m.Reasoning == "" || start == chat.InReasoning || start == chat.Fresh || start == chat.BeforeHeader {
				turns = append(turns, turn{untilStop(output, stops), start})
			}
			continue
		}
		header, _ := cutEnd(in.prompt, d.Reasoning.Close)
		header, _ = cutEnd(header, d.Reasoning.Open)
		if output, found := cutStart(text, header); found && text != "" {
			loose = append(loose, turn{untilStop(output, stops), chat.Fresh})
		}
	}
	if turns == nil {
		return slices.Compact(loose)
	}
	return slices.Compact(turns)
}

// Start says where the output begins after a prompt with that ending, all of which the format wrote.
func Start(d *spec.Dialect, ending string) chat.Start {
	endsWith := func(marker string) bool {
		_, found := cutEnd(ending, marker)
		return found
	}
	switch m := d.Messages; {
	case endsWith(d.Reasoning.Open):
		return chat.InReasoning
	case m != nil && endsWith(m.Answer):
		return chat.InAnswer
	case m != nil && !strings.HasSuffix(ending, m.Open):
		return chat.BeforeHeader
	case m != nil:
		return chat.Fresh
	case endsWith(d.Reasoning.Close) || endsWith(d.Answer.Open):
		return chat.AfterReasoning
	case d.HasReasoning() && d.Reasoning.Open == "":
		return chat.InReasoning
	}
	return chat.Fresh
}

func (t *Template) judge(d *spec.Dialect, sample proof.Sample, written turn) Result {
	result := Result{Sample: sample, Output: written.output}
	if lost := t.loss(d, sample.Message, written.output); lost != "" {
		result.Reasons = []string{lost}
		return result
	}
	got := parse.Parse(parse.Options{Dialect: d, Tools: proof.Tools, Start: written.start}, []byte(written.output), false, 0)
	got.Content, got.Reasoning = strings.TrimSpace(got.Content), strings.TrimSpace(got.Reasoning)
	result.Verdict, result.Reasons = Misread, proof.Compare(got, sample.Message)
	switch {
	case result.Reasons != nil:
	case !sample.Literal:
		// A template may spell a value as Python prints it, and then the schema has to decide.
		result.Verdict = Exact
	case len(got.Repairs) > 0:
		result.Verdict, result.Reasons = Mended, []string{fmt.Sprintf("it needs the repairs %v", slices.Compact(got.Repairs))}
	default:
		if result.Verdict, result.Reasons = Spaced, spacing(d, sample.Message, written.output); result.Reasons == nil {
			result.Verdict = Exact
		}
	}
	return result
}

// jsonSpace is left to the model by a grammar.
var jsonSpace = regexp.MustCompile(`([{\[,:])\s+|\s+([}\]])`)

// spacing returns a reason if the output has a part of the turn only with other white space than the dialect's.
// The reader forgives that, but a rewind forces the dialect's on the model.
func spacing(d *spec.Dialect, m chat.Message, output string) []string {
	if d.Messages != nil {
		return nil
	}
	var parts []string
	if m.Reasoning != "" {
		parts = []string{d.Reasoning.Enter + m.Reasoning, m.Reasoning + d.Reasoning.Leave + m.Content}
	}
	m.Reasoning = ""
	for _, part := range append(parts, d.Write(m), d.WriteCalls(m.Calls...)) {
		if strings.Contains(withoutSpace(output), withoutSpace(part)) && !strings.Contains(jsonSpace.ReplaceAllString(output, "$1$2"), jsonSpace.ReplaceAllString(part, "$1$2")) {
			return []string{fmt.Sprintf("the dialect has other white space: %q", part)}
		}
	}
	return nil
}
