package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gasket/internal/format/derive"
	"gasket/internal/format/spec"
	"gasket/internal/weights/checkpoint"
)

func (p *Parts) evidence() spec.Evidence {
	c := &p.Checkpoint
	evidence := spec.Evidence{Template: c.Template + c.ToolTemplate, Architectures: c.Architectures}
	if p.Tokenizer != nil {
		for _, control := range p.Tokenizer.Controls() {
			evidence.Tokens = append(evidence.Tokens, control.Text)
		}
	}
	return evidence
}

// source returns what a dialect is derived from, and proved by.
func (p *Parts) source(evidence spec.Evidence) derive.Source {
	c := &p.Checkpoint
	source := derive.Source{
		Template: cmp.Or(c.ToolTemplate, c.Template), Variables: p.DefaultTemplateArgs,
		SpecialTokens: c.SpecialTokens, Controls: evidence.Tokens, ResponseTemplate: c.ResponseTemplate,
	}
	for _, id := range c.EOS {
		if p.Tokenizer != nil && id >= 0 && int(id) < p.Tokenizer.Size() {
			source.Stops = append(source.Stops, string(p.Tokenizer.Bytes(id)))
		}
	}
	return source
}

// setDialect takes the named dialect whatever the proof says, and otherwise one that passes it.
func (m *Model) setDialect(p *Parts) error {
	m.source = p.source(m.evidence)
	if d := p.NamedDialect(); d != nil {
		m.Dialect = d.For(m.evidence)
		return nil
	}
	choice, err := derive.Choose(m.source, m.evidence)
	if err != nil {
		return fmt.Errorf("%w: %w (name a known family or a dialect file with %s)", ErrUnsupported, err, p.name("Dialect"))
	}
	m.Dialect, m.displaced = choice.Dialect, choice.Displaced
	return nil
}

// Warning says why the dialect may not be the one that the operator expects, or is empty.
func (m *Model) Warning() string {
	if m.displaced != nil {
		return "the dialect is derived from the chat template: " + m.displaced.Error()
	}
	if m.parts.Dialect == nil {
		return ""
	}
	var reasons []string
	if worst := m.prove().Worst(); worst.Verdict >= derive.Mended {
		reasons = append(reasons, worst.Error())
	}
	if reasons = append(reasons, m.foreignRenderer()...); reasons == nil {
		return ""
	}
	return fmt.Sprintf("the dialect %s does not fit this model: %s", m.Dialect.Name, strings.Join(reasons, "; "))
}

var sentence = regexp.MustCompile(`[A-Z][a-z]+( [A-Za-z]+){2}`)

// borrowsMarkup reports whether the model only shares its markers with a family whose prompts are written in Go.
// Such a prompt may tell the model who it is, in words that the model's own template does not have.
func (m *Model) borrowsMarkup() bool {
	if m.parts.Dialect != nil || m.source.Template == "" || m.Dialect.ShownBy(spec.Evidence{Architectures: m.evidence.Architectures}) {
		return false
	}
	text, _ := m.renderer.Render(greeting()) // What fails has no words.
	return !strings.Contains(m.evidence.Template, sentence.FindString(text.String))
}

// Derive returns the dialect that a model's template writes, whichever family its files show.
// Without a path, the options must give the template.
func Derive(path string, options Options) (*spec.Dialect, error) {
	p := Parts{Options: options}
	if path != "" {
		c, err := checkpoint.Open(path)
		if err != nil {
			return nil, err
		}
		if p.Tokenizer, err = LoadTokenizer(c); err != nil && !errors.Is(err, ErrUnsupported) {
			return nil, err
		}
		p.Checkpoint = *c
	}
	if c := &p.Checkpoint; p.ChatTemplate != "" {
		c.Template, c.ToolTemplate, _ = checkpoint.Templates(p.ChatTemplate) // Validate has read it.
	}
	source := p.source(p.evidence())
	if source.Template == "" {
		return nil, fmt.Errorf("the model has no chat template: give one with %s", p.name("ChatTemplate"))
	}
	return derive.Derive(source)
}

// Checked has the fields of the public model.Checked, which describes them.
type Checked struct {
	Sample, Output string
	Differences    []string
	Skipped        string
}

// Check writes each sample turn with the model's template, and reads it back with the dialect.
func (m *Model) Check() (results []Checked) {
	for i, result := range m.prove() {
		checked := Checked{Sample: result.Name, Output: result.Output, Differences: result.Reasons}
		if result.Verdict == derive.Skipped {
			checked.Differences, checked.Skipped = nil, result.Reasons[0]
		}
		if foreign := m.foreignRenderer(); i == 0 && foreign != nil {
			checked.Differences, checked.Skipped = append(checked.Differences, foreign...), ""
		}
		results = append(results, checked)
	}
	return results
}

func (m *Model) prove() derive.Report { return derive.Prove(m.Dialect, m.source) }

// foreignRenderer returns the evidence that a renderer in Go is for another model, which may have no template to try.
func (m *Model) foreignRenderer() (differences []string) {
	d := m.Dialect
	if d.Prompt.Renderer == "" || m.Tokenizer == nil || m.parts.Dialect == nil {
		return nil
	}
	for _, token := range d.StopTokens {
		if !slices.Contains(m.evidence.Tokens, token) {
			differences = append(differences, "the model's vocabulary lacks the stop token "+token)
		}
	}
	if shown, err := spec.Detect(m.evidence); err == nil && shown.HasCalls() && shown.Prompt.Renderer != d.Prompt.Renderer {
		differences = append(differences, "the model's files show the dialect "+shown.Name)
	}
	return differences
}
