package identity

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// families maps a family to how model names spell it.
var families = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"gpt-oss", word(`gpt[-_ ]?oss`)},
	{"DeepSeek", word(`deepseek`)},
	{"Qwen", word(`qwen|qwq`)},
	{"GLM", word(`(?:chat)?glm`)},
	{"Kimi", word(`kimi`)},
	{"MiniMax", word(`minimax`)},
	{"Gemma", word(`gemma`)},
	{"Seed-OSS", word(`seed[-_ ]?oss`)},
	{"Nemotron", word(`nemotron`)},
	{"Inkling", word(`inkling`)},
	{"SmolLM", word(`smollm`)},
	{"Llama", word(`llama`)},
	{"Mistral", word(`mistral|mixtral|ministral|devstral|magistral`)},
	{"Phi", word(`phi`)},
	{"Granite", word(`granite`)},
}

func word(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[^a-z])(?:` + pattern + `)(?:[^a-z]|$)`)
}

// engineName is often a folder of the path, and says nothing about the model.
var engineName = regexp.MustCompile(`(?i)llama[._-]?(?:cpp|server|swap)`)

// Families lists the families in a model's name or path. A distilled model has two, and an unknown one none.
// Of a path, the last part that names any counts.
func Families(name string) (found []string) {
	for _, part := range slices.Backward(strings.Split(engineName.ReplaceAllString(name, ""), "/")) {
		for _, family := range families {
			if family.pattern.MatchString(part) {
				found = append(found, family.name)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// Mismatch returns a warning if a served name and the root that was loaded name different families, and otherwise "".
func Mismatch(name, root string) string {
	claimed, loaded := Families(name), Families(root)
	if claimed == nil || loaded == nil || slices.ContainsFunc(claimed, func(family string) bool { return slices.Contains(loaded, family) }) {
		return ""
	}
	return fmt.Sprintf("the engine serves the name %q (%s) but loaded %q (%s): it is probably not running the model that it names",
		name, claimed[0], root, loaded[0])
}
