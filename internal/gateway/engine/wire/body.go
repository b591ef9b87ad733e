package wire

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/gateway/engine"
)

// Sampling is the settings that every engine spells alike. None is left out, since no two engines have the same defaults.
type Sampling struct {
	Temperature      float64           `json:"temperature"`
	TopP             float64           `json:"top_p"`
	TopK             int               `json:"top_k"`
	MinP             float64           `json:"min_p"`
	PresencePenalty  float64           `json:"presence_penalty"`
	FrequencyPenalty float64           `json:"frequency_penalty"`
	LogitBias        map[int32]float64 `json:"logit_bias,omitempty"`
}

var neutral = chat.NeutralSampling()

// SamplingOf gives neutral values to what s leaves unset. The engines do not agree on the penalty's name.
func SamplingOf(s chat.Sampling) (shared Sampling, repetitionPenalty float64) {
	s = s.Or(neutral)
	return Sampling{*s.Temperature, *s.TopP, max(*s.TopK, 0), *s.MinP, *s.PresencePenalty, *s.FrequencyPenalty, s.LogitBias}, *s.RepetitionPenalty
}

// FixedSeed leaves out the seed that asks for a random one, for an engine that would take it as a number.
func FixedSeed(seed *int64) *int64 {
	if seed != nil && *seed == chat.RandomSeed {
		return nil
	}
	return seed
}

// StreamOptions is the member of that name on the routes that are shaped like OpenAI's.
type StreamOptions struct {
	IncludeUsage bool `json:"include_usage"`
	// Continuous has vLLM put the usage into every event.
	Continuous bool `json:"continuous_usage_stats,omitzero"`
}

// idTextBytes is the room for an id below a million in a list.
const idTextBytes = len("123456,")

var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeBody replaces what body holds by the request's JSON, less its Members and its closing brace.
func (r *Request) writeBody(body *bytes.Buffer) error {
	body.Reset()
	if err := json.MarshalWrite(body, r.Settings, jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	body.Truncate(body.Len() - len("}"))
	if r.PromptName == "" {
		return nil
	}
	body.WriteString(`,"` + r.PromptName + `":`)
	body.Grow(idTextBytes * len(r.Leg.Prompt))
	body.Write(appendIDs(body.AvailableBuffer(), r.Leg.Prompt))
	return nil
}

// triples has each number below a thousand as three digits, the first in the lowest byte.
var triples = func() (digits [1000]uint32) {
	for n := range uint32(len(digits)) {
		digits[n] = '0' + n/100 | ('0'+n/10%10)<<8 | ('0'+n%10)<<16
	}
	return digits
}()

// appendIDs writes an array with no branch on an id's length, which cannot be predicted. A long prompt's first token waits for it.
func appendIDs(data []byte, ids []int32) []byte {
	const zeros, lastDigit = 0x303030303030, 1 << 40
	data = append(data, '[')
	for _, id := range ids {
		if uint32(id) >= 1e6 {
			data = append(strconv.AppendInt(data, int64(id), 10), ',')
			continue
		}
		text := uint64(triples[uint32(id)/1000]) | uint64(triples[uint32(id)%1000])<<24 | ','<<48
		leading := bits.TrailingZeros64(text^zeros|lastDigit) / 8
		data = binary.LittleEndian.AppendUint64(data, text>>(8*leading))[:len(data)+idTextBytes-leading]
	}
	return append(bytes.TrimSuffix(data, []byte(",")), ']')
}

// SplitExtra reads a leg's own fields into a struct that names those which need another place or spelling.
func SplitExtra[T any](leg *engine.Leg) (parts T) {
	if leg.Extra != nil {
		_ = json.Unmarshal(leg.Extra, &parts, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)) // T has only raw members.
	}
	return parts
}
