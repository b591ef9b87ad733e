package fingerprint

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gasket/internal/format/identity"
)

// model is what a name tells. A zero field is not known.
type model struct {
	pattern *regexp.Regexp
	dialect string
	// leastOverhead is the fewest tokens that the template puts around one message.
	// There is no most, since a server may add a system prompt.
	leastOverhead int
	// turn bounds the template's tokens for one more answer and question, which no system prompt changes.
	turn [2]int
	// sparse is set for a mixture of experts, and active counts its parameters for each token, in billions.
	sparse bool
	active float64
}

func like(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?i)` + pattern) }

var (
	harmonyTurn  = [2]int{8, 14}
	chatMLTurn   = [2]int{9, 16}
	deepSeekTurn = [2]int{2, 7}
)

// models is searched in order.
var models = []model{
	{pattern: like(`gpt[-_ ]?oss.*120b`), dialect: "harmony", leastOverhead: 40, turn: harmonyTurn, sparse: true, active: 5.1},
	{pattern: like(`gpt[-_ ]?oss`), dialect: "harmony", leastOverhead: 40, turn: harmonyTurn, sparse: true, active: 3.6},
	{pattern: like(`deepseek.?v4[._]?1`), dialect: "deepseek_v41", turn: deepSeekTurn, sparse: true},
	{pattern: like(`deepseek.?v4`), dialect: "deepseek_v4", turn: deepSeekTurn, sparse: true},
	{pattern: like(`deepseek.?v3[._]?2`), dialect: "deepseek_v32", turn: deepSeekTurn, sparse: true, active: 37},
	{pattern: like(`qwen.?3(\.\d|.coder)`), dialect: "qwen3_xml", leastOverhead: 8, turn: chatMLTurn},
	{pattern: like(`qwen|qwq`), dialect: "hermes", leastOverhead: 8, turn: chatMLTurn},
	{pattern: like(`smollm`), leastOverhead: 8, turn: chatMLTurn},
	{pattern: like(`glm.?(4[._]?[5-7]|5)`), dialect: "glm47", sparse: true},
	{pattern: like(`kimi.?k2`), dialect: "kimi_k2", sparse: true, active: 32},
	{pattern: like(`minimax.?m2`), dialect: "minimax_m2", sparse: true, active: 10},
	{pattern: like(`gemma.?4`), dialect: "gemma4"},
	{pattern: like(`seed[-_ ]?oss`), dialect: "seed_oss"},
	{pattern: like(`nemotron.?3`), dialect: "nemotron_v3"},
	{pattern: like(`inkling`), dialect: "inkling", sparse: true},
}

// modelNamed knows nothing of a distilled model, which has one family's name and may have the other's template.
func modelNamed(name string) model {
	at := slices.IndexFunc(models, func(m model) bool { return m.pattern.MatchString(name) })
	if at < 0 || len(identity.Families(name)) != 1 {
		return model{}
	}
	return models[at]
}

var (
	totalSize  = like(`(?:^|[-_:/ ])(\d+(?:\.\d+)?)([bm])(?:$|[^a-z0-9])`)
	activeSize = like(`[-_:]a(\d+(?:\.\d+)?)(b)(?:$|[^a-z0-9])`)
	// In these the one size is not the whole model's: 17B-128E.
	expertCount = like(`\db-\d+e(?:$|[^a-z0-9])`)
	weightBits  = like(`(?:^|[^a-z0-9])(?:i?q|b?fp?|int|w)(\d{1,2})(?:$|[^0-9])|(\d)(?:\.\d+)?.?(?:bit|bpw)`)
)

// size reads a count of parameters from the last part of the name that has one.
func size(pattern *regexp.Regexp, name string) float64 {
	for _, part := range slices.Backward(strings.Split(name, "/")) {
		match := pattern.FindStringSubmatch(part)
		if match == nil {
			continue
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if strings.EqualFold(match[2], "b") {
			return count * 1e9
		}
		// A few million is a context length: Qwen2.5-1M.
		if count >= 50 {
			return count * 1e6
		}
	}
	return 0
}

// parameters returns the size that a name claims, or 0.
func parameters(name string) float64 {
	if expertCount.MatchString(name) {
		return 0
	}
	return size(totalSize, name)
}

// ActiveParameters returns how many parameters the named model reads for each token, or 0 if the name does not tell.
func ActiveParameters(name string) float64 {
	if active := size(activeSize, name); active > 0 {
		return active
	}
	if m := modelNamed(name); m.sparse {
		return m.active * 1e9
	}
	return size(totalSize, name)
}

// BitsPerWeight returns the width that the name states, or else that of the narrowest format in common use.
func BitsPerWeight(name string) float64 {
	// Four bits, and a byte of scale for every 32 weights.
	const fourBit = 4.25
	if match := weightBits.FindStringSubmatch(name); match != nil {
		if bits, _ := strconv.Atoi(match[1] + match[2]); bits > 0 && bits != 4 && bits <= 32 {
			return float64(bits)
		}
	}
	return fourBit
}
