package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// all is in the order of detection: a family comes before any whose signs it also shows.
var all = []*Dialect{
	harmony, deepSeekV41, deepSeekV4, deepSeekV32,
	inkling, gemma4, kimiK2, miniMaxM2, seedOSS, glm47, nemotronV3, qwen3XML, hermes,
	Plain,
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
	HasToken      func(text string) bool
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

// Detect returns the family that the evidence shows, or nil.
func Detect(evidence Evidence) *Dialect {
	for _, d := range all {
		if slices.ContainsFunc(d.Signs, evidence.shows) {
			return d
		}
	}
	return nil
}

func (e Evidence) shows(sign Sign) bool {
	for _, text := range sign.Template {
		if !strings.Contains(e.Template, text) {
			return false
		}
	}
	for _, token := range sign.Tokens {
		if !e.HasToken(token) {
			return false
		}
	}
	return sign.Architecture == "" || slices.ContainsFunc(e.Architectures, func(name string) bool {
		return strings.HasPrefix(name, sign.Architecture)
	})
}
