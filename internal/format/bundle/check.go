package bundle

import (
	"fmt"
	"slices"
	"strings"

	"gasket/chat"
	"gasket/internal/format/prompt"
	"gasket/internal/format/proof"
	"gasket/internal/format/spec"
)

// Checked has the fields of the public model.Checked, which describes them.
type Checked struct {
	Sample, Output string
	Differences    []string
	Skipped        string
}

// Check writes each sample turn as the model's prompts have it, and reads it back with the dialect.
func (m *Model) Check() (results []Checked) {
	for _, sample := range proof.Samples() {
		result := m.check(sample)
		result.Sample = sample.Name
		results = append(results, result)
	}
	results[0].Differences = append(results[0].Differences, m.foreignRenderer()...)
	return results
}

// foreignRenderer returns the evidence that a renderer in Go is for another model. It writes its own dialect
// whatever the model is, so the samples alone would always read back.
func (m *Model) foreignRenderer() (differences []string) {
	d := m.Dialect
	if d.Prompt.Renderer == "" || m.Tokenizer == nil {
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

func (m *Model) check(sample proof.Sample) Checked {
	d := m.Dialect
	if len(sample.Calls) > 0 && !d.HasCalls() {
		return Checked{Skipped: "the dialect has no calls"}
	} else if len(sample.Calls) > 0 && !prompt.WritesCalls(m.renderer) {
		return Checked{Skipped: "the template writes no calls"}
	}
	output, start, err := m.writeTurn(sample.Message)
	switch {
	case err != nil:
		return Checked{Differences: []string{err.Error()}}
	case !strings.Contains(output, sample.Reasoning):
		return Checked{Output: output, Skipped: "the template leaves this reasoning out"}
	case len(sample.Calls) > 0 && !strings.Contains(output, sample.Content):
		return Checked{Output: output, Skipped: "the template leaves this text out"}
	}
	result := Checked{Output: output, Differences: proof.Read(d, start, output, sample.Message)}
	if result.Differences == nil && sample.Literal && d.Messages == nil {
		result.Differences = padding(d, sample.Message, output)
	}
	return result
}

// writeTurn returns what follows the prompt in a conversation that ends with the message, up to the stop token.
func (m *Model) writeTurn(message chat.Message) (output string, start chat.Start, err error) {
	const question = "What now?"
	req := &chat.Request{Messages: []chat.Message{{Role: chat.User, Content: question}}, Thinking: new(message.Reasoning != "")}
	if len(message.Calls) > 0 {
		req.Tools = proof.Tools
	}
	opening, err := m.Prompt(req)
	if err != nil {
		return "", 0, err
	}
	message.Role = chat.Assistant
	req.Messages, req.Ending = append(req.Messages, message), chat.NoHeader
	whole, err := m.Prompt(req)
	if err != nil {
		return "", 0, err
	}
	_, header, _ := strings.Cut(opening.Text.String, question)
	_, turn, _ := strings.Cut(whole.Text.String, question)
	output, found := strings.CutPrefix(turn, header)
	if start = opening.Start; !found || start == chat.InReasoning && message.Reasoning == "" {
		// A prompt may open reasoning, or close it, where an old turn has none.
		for _, marker := range []string{m.Dialect.Reasoning.Open, m.Dialect.Reasoning.Close} {
			if before, _, cut := strings.Cut(header, marker); cut && marker != "" {
				header = before
			}
		}
		start = chat.Fresh
		if output, found = strings.CutPrefix(turn, header); !found {
			return "", 0, fmt.Errorf("the prompt ends with %q, and the turn does not begin so: %q", header, turn)
		}
	}
	if start == chat.AfterReasoning {
		output = strings.TrimLeft(output, "\n") // The prompt may stop short of the closer's padding.
	}
	stops := append(slices.Clone(m.Dialect.StopTokens), m.eos)
	for _, id := range m.StopIDs {
		stops = append(stops, string(m.Tokenizer.Bytes(id)))
	}
	for _, stop := range stops {
		if before, _, cut := strings.Cut(output, stop); cut && stop != "" && !m.Dialect.Calls.Single {
			output = before
		}
	}
	return output, start, nil
}

// padding returns a difference if the output lacks a part of the turn as the dialect writes it.
// The reader forgives other padding, but a rewind forces the dialect's on the model.
func padding(d *spec.Dialect, message chat.Message, output string) []string {
	var parts []string
	if message.Reasoning != "" {
		parts = append(parts, message.Reasoning+d.Reasoning.Leave+message.Content)
		if !strings.HasPrefix(output, message.Reasoning) {
			parts = append(parts, d.Reasoning.Enter+message.Reasoning)
		}
	}
	// Gemma's template writes a message's text after its calls.
	if message.Reasoning = ""; len(message.Calls) > 0 && strings.HasSuffix(output, message.Content) {
		message.Content = ""
	}
	for _, part := range append(parts, d.Write(message)) {
		// Templates differ in the spaces inside JSON, which a grammar leaves to the model.
		if compact := strings.NewReplacer(`": "`, `":"`, `", "`, `","`); !strings.Contains(compact.Replace(output), compact.Replace(part)) {
			return []string{fmt.Sprintf("the dialect has other white space: %q", part)}
		}
	}
	return nil
}
