// Package derive reads a model's markup off its chat template. It renders trial turns, makes a dialect file of what
// the template wrote around their texts, and keeps that only if fresh turns read back. Known dialects take the same proof.
package derive

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"gasket/chat"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
)

// Name is that of every derived dialect.
const Name = "derived"

var prose = regexp.MustCompile(`^[\pL\pN\s.,!?']+$`)

// errProse refuses to take for markup what a model may as well mean to say.
var errProse = errors.New("the chat template ends each answer with plain words")

// Derive returns a dialect that has passed the proof, or says why there is none.
func (t *Template) Derive() (*spec.Dialect, error) {
	d := &draft{Template: t}
	d.Version, d.Name, d.Description = spec.Version, Name, "Derived from the model's chat template"
	if err := d.findFrame(); err != nil {
		return nil, err
	}
	switch {
	case strings.TrimSpace(d.Answer.Close) != "" && prose.MatchString(d.Answer.Open+d.Answer.Close):
		return nil, errProse
	case t.writesCalls:
		if err := d.findCalls(); err != nil {
			return nil, err
		}
	case t.parsed.Mentions("tools"):
		return nil, errors.New("the chat template takes tools, but does not show how a call is written")
	}
	if err := d.crossCheck(); err != nil {
		return nil, err
	}
	d.findTokens()
	d.findPrompt()

	var refusal error
	afterText := d.Calls.AfterText
	for _, opensCalls := range []bool{true, false} {
		d.spell(opensCalls)
		dialect, err := d.load(afterText)
		if err == nil {
			err = t.Prove(dialect).refusal(t.writesCalls)
		}
		if err == nil {
			return dialect, nil
		}
		refusal = cmp.Or(refusal, err)
	}
	return nil, refusal
}

// load makes a dialect of the draft by way of its file, so that the file is certain to give the same one.
func (d *draft) load(afterText bool) (*spec.Dialect, error) {
	d.Calls.AfterText = false
	dialect, err := spec.Load([]byte(d.file()))
	if err == nil && dialect.Calls.Bare && afterText {
		d.Calls.AfterText = true
		dialect, err = spec.Load([]byte(d.file()))
	}
	if err == nil {
		err = proof.Own(dialect)
	}
	if err != nil {
		_, fault, _ := strings.Cut(err.Error(), ": ") // The line is in a file that nobody sees.
		return nil, fmt.Errorf("its markup does not fit a dialect file: %s", fault)
	}
	return dialect, nil
}

func (d *draft) findPrompt() {
	p := &d.Prompt
	p.Switches, p.Efforts, p.CallID = d.switches, d.efforts, d.callID
	if !d.writesCalls {
		p.ToolText = spec.Plain().Prompt.ToolText
		return
	}
	if !d.listsTools {
		p.ToolText = d.toolText()
	}
	// A client's id may be longer than the template takes.
	long := chat.Message{Calls: []chat.Call{{ID: "call_" + trialIDs[0] + trialIDs[1], Name: firstName, Arguments: oneArgument}}}
	if d.callID == "" && (d.written(long) == "" || strings.Contains(d.Calls.Head+d.Calls.Tail, "{id}")) {
		p.CallID = "{id}"
	}
}
