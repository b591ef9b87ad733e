package spec

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// all is in the order of detection: a family comes before any whose signs it also shows.
var all = []*Dialect{
	harmony, deepSeekV41, deepSeekV4, deepSeekV32,
	inkling, gemma4, kimiK2, miniMaxM2, seedOSS, glm47, nemotronV3, qwen3XML, hermes,
	Plain,
}

func init() {
	for _, d := range all {
		d.findMarkers()
	}
}

// Sign is evidence for a family. All that it lists must hold.
type Sign struct {
	// Template lists text that the chat template contains.
	Template []string
	// Architecture is the start of a name in config.json, or of a GGUF's architecture.
	Architecture string
	// Tokens lists control tokens of the vocabulary.
	Tokens []string
}

// Evidence is what a checkpoint shows of its family.
type Evidence struct {
	Template      string
	Architectures []string
	// Tokens lists the vocabulary's control tokens.
	Tokens []string
}

// All returns every dialect.
func All() []*Dialect { return slices.Clone(all) }

// Names returns the name of every dialect, sorted.
func Names() []string {
	names := make([]string, len(all))
	for i, d := range all {
		names[i] = d.Name
	}
	slices.Sort(names)
	return names
}

// Named returns the dialect of that name.
func Named(name string) (*Dialect, error) {
	for _, d := range all {
		if d.Name == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("unknown dialect %q: choose from %s", name, strings.Join(Names(), ", "))
}

// lookalikes are families that show a known one's signs, but write other markup.
var lookalikes = []struct {
	name string
	sign Sign
}{
	{"MiniMax M3", Sign{Template: []string{"]<]minimax[>["}}},
	{"Apriel", Sign{Template: []string{"[BEGIN FINAL RESPONSE]"}}},
}

var (
	markupInTemplate = regexp.MustCompile(`(?i)\btools\b|(tool|function).?call|think[>\]|]|thinking|reasoning`)
	markupInToken    = regexp.MustCompile(`(?i)tool|function|think|reason|python_tag`)
)

// Detect returns the family that the evidence shows, or Plain if it shows no markup for tools or reasoning.
// For markup of an unknown family, the error says what was found.
func Detect(evidence Evidence) (*Dialect, error) {
	for _, other := range lookalikes {
		if evidence.shows(other.sign) {
			return nil, fmt.Errorf("there is no dialect for the markup of %s", other.name)
		}
	}
	for _, d := range all {
		if slices.ContainsFunc(d.Signs, evidence.shows) {
			return d.For(evidence), nil
		}
	}
	if i := slices.IndexFunc(evidence.Tokens, markupInToken.MatchString); i >= 0 {
		return nil, fmt.Errorf("its vocabulary has %q, but it shows the signs of no known dialect", evidence.Tokens[i])
	}
	if markup := markupInTemplate.FindString(evidence.Template); markup != "" {
		return nil, fmt.Errorf("its chat template has %q, but shows the signs of no known dialect", markup)
	}
	return Plain, nil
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
