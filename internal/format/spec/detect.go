package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Sign is evidence for a family. All that it lists must hold.
type Sign struct {
	// Template lists text that the chat template contains.
	Template []string `yaml:"template"`
	// Architecture is the start of a name in config.json, or of a GGUF's architecture.
	Architecture string `yaml:"architecture"`
	// Tokens lists control tokens of the vocabulary.
	Tokens []string `yaml:"tokens"`
}

// Lookalike is another family that shows a dialect's signs, but writes other markup.
type Lookalike struct {
	Name string `yaml:"name"`
	Sign `yaml:",inline"`
}

// Evidence is what a checkpoint shows of its family.
type Evidence struct {
	Template      string
	Architectures []string
	// Tokens lists the vocabulary's control tokens.
	Tokens []string
}

var (
	callsInTemplate  = regexp.MustCompile(`(?i)\btools\b|(tool|function).?call`)
	callsInToken     = regexp.MustCompile(`(?i)tool|function|python_tag`)
	markupInTemplate = regexp.MustCompile(`(?i)\btools\b|(tool|function).?call|think[>\]|]|thinking|reasoning`)
	markupInToken    = regexp.MustCompile(`(?i)tool|function|think|reason|python_tag`)
)

// Detect returns the family that the evidence shows, or Plain if it shows no markup for tools or reasoning.
// For markup of an unknown family, the error says what was found.
func Detect(evidence Evidence) (*Dialect, error) {
	for _, d := range builtIn() {
		if !d.ShownBy(evidence) {
			continue
		}
		for _, other := range d.Lookalikes {
			if evidence.shows(other.Sign) {
				return nil, fmt.Errorf("there is no dialect for the markup of %s", other.Name)
			}
		}
		return d.For(evidence), nil
	}
	// A vocabulary may have tokens for calls that the model never learned, so only a template that shows reasoning outweighs them.
	if !callsInTemplate.MatchString(evidence.Template) && reasoner().ShownBy(evidence) &&
		(reasoner().ShownBy(Evidence{Template: evidence.Template}) || !slices.ContainsFunc(evidence.Tokens, callsInToken.MatchString)) {
		return reasoner(), nil
	}
	if i := slices.IndexFunc(evidence.Tokens, markupInToken.MatchString); i >= 0 {
		return nil, fmt.Errorf("its vocabulary has %q, but it shows the signs of no known dialect", evidence.Tokens[i])
	}
	if markup := markupInTemplate.FindString(evidence.Template); markup != "" {
		return nil, fmt.Errorf("its chat template has %q, but shows the signs of no known dialect", markup)
	}
	return Plain(), nil
}

// ShownBy reports whether the evidence shows one of the dialect's signs.
func (d *Dialect) ShownBy(evidence Evidence) bool {
	return slices.ContainsFunc(d.Signs, evidence.shows)
}

func (e Evidence) shows(sign Sign) bool {
	for _, text := range sign.Template {
		if !strings.Contains(e.Template, text) {
			return false
		}
	}
	for _, token := range sign.Tokens {
		if !slices.Contains(e.Tokens, token) {
			return false
		}
	}
	return sign.Architecture == "" || slices.ContainsFunc(e.Architectures, func(name string) bool {
		return strings.HasPrefix(name, sign.Architecture)
	})
}
