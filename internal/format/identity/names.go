package identity

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Release is what a model's name tells of it. A zero field is not known.
type Release struct {
	pattern *regexp.Regexp
	Dialect string
	// LeastOverhead is the fewest tokens that the template puts around one message.
	// There is no most, since a server may add a system prompt.
	LeastOverhead int
	// Turn bounds the template's tokens for one more answer and question, which no system prompt changes.
	Turn [2]int
	// Sparse is set for a mixture of experts, and Active counts its parameters for each token, in billions.
	Sparse bool
	Active float64
}

var harmonyTurn, chatMLTurn, deepSeekTurn = [2]int{8, 14}, [2]int{9, 16}, [2]int{2, 7}

// families says how models' names spell each family. Its releases are searched in order, and one with no pattern is all the rest.
var families = []struct {
	name     string
	pattern  *regexp.Regexp
	releases []Release
}{
	{"gpt-oss", word(`gpt[-_ ]?oss`), []Release{
		{pattern: like(`120b`), Dialect: "harmony", LeastOverhead: 40, Turn: harmonyTurn, Sparse: true, Active: 5.1},
		{Dialect: "harmony", LeastOverhead: 40, Turn: harmonyTurn, Sparse: true, Active: 3.6},
	}},
	{"DeepSeek", word(`deepseek`), []Release{
		{pattern: like(`deepseek.?v4[._]?1`), Dialect: "deepseek_v41", Turn: deepSeekTurn, Sparse: true},
		{pattern: like(`deepseek.?v4`), Dialect: "deepseek_v4", Turn: deepSeekTurn, Sparse: true},
		{pattern: like(`deepseek.?v3[._]?2`), Dialect: "deepseek_v32", Turn: deepSeekTurn, Sparse: true, Active: 37},
	}},
	{"Qwen", word(`qwen|qwq`), []Release{
		{pattern: like(`qwen.?3(\.\d|.coder)`), Dialect: "qwen3_xml", LeastOverhead: 8, Turn: chatMLTurn},
		{Dialect: "hermes", LeastOverhead: 8, Turn: chatMLTurn},
	}},
	{"GLM", word(`(?:chat)?glm`), []Release{{pattern: like(`glm.?(4[._]?[5-7]|5)`), Dialect: "glm47", Sparse: true}}},
	{"Kimi", word(`kimi`), []Release{{pattern: like(`kimi.?k2`), Dialect: "kimi_k2", Sparse: true, Active: 32}}},
	{"MiniMax", word(`minimax`), []Release{{pattern: like(`minimax.?m2`), Dialect: "minimax_m2", Sparse: true, Active: 10}}},
	{"Gemma", word(`gemma`), []Release{{pattern: like(`gemma.?4`), Dialect: "gemma4"}}},
	{"Seed-OSS", word(`seed[-_ ]?oss`), []Release{{Dialect: "seed_oss"}}},
	{"Nemotron", word(`nemotron`), []Release{{pattern: like(`nemotron.?3`), Dialect: "nemotron_v3"}}},
	{"Inkling", word(`inkling`), []Release{{Dialect: "inkling", Sparse: true}}},
	{"SmolLM", word(`smollm`), []Release{{LeastOverhead: 8, Turn: chatMLTurn}}},
	{"Llama", word(`llama`), nil},
	{"Mistral", word(`mistral|mixtral|ministral|devstral|magistral`), nil},
	{"Phi", word(`phi`), nil},
	{"Granite", word(`granite`), nil},
}

// ReleaseOf knows nothing of a distilled model, which has one family's name and may have the other's template.
func ReleaseOf(name string) Release {
	named := Families(name)
	for _, family := range families {
		for _, release := range family.releases {
			if slices.Equal(named, []string{family.name}) && (release.pattern == nil || release.pattern.MatchString(name)) {
				return release
			}
		}
	}
	return Release{}
}

func like(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

func word(pattern string) *regexp.Regexp { return like(`(?:^|[^a-z])(?:` + pattern + `)(?:[^a-z]|$)`) }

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
