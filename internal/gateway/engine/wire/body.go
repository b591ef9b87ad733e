package wire

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
)

// Body builds the JSON object of a leg's request in a pooled buffer.
type Body struct{ data []byte }

var bodies = sync.Pool{New: func() any { return new(Body) }}

// NewBody opens the outermost object. Sending the body closes it.
func NewBody() *Body {
	b := bodies.Get().(*Body)
	b.data = append(b.data[:0], '{')
	return b
}

func (b *Body) key(name string) {
	if b.data[len(b.data)-1] != '{' {
		b.data = append(b.data, ',')
	}
	b.data = append(append(append(b.data, '"'), name...), '"', ':')
}

// Raw adds a value that is JSON already.
func (b *Body) Raw(name, value string) {
	b.key(name)
	b.data = append(b.data, value...)
}

// Object adds an object whose members fill adds.
func (b *Body) Object(name string, fill func()) {
	b.Raw(name, "{")
	fill()
	b.data = append(b.data, '}')
}

// String adds a string, unless it is empty.
func (b *Body) String(name, value string) {
	if value != "" {
		b.key(name)
		b.data, _ = jsontext.AppendQuote(b.data, value) // Invalid UTF-8 becomes U+FFFD.
	}
}

// Bool adds true or false.
func (b *Body) Bool(name string, value bool) { b.Raw(name, strconv.FormatBool(value)) }

// Int adds a whole number.
func (b *Body) Int(name string, value int64) {
	b.key(name)
	b.data = strconv.AppendInt(b.data, value, 10)
}

// Float adds a number.
func (b *Body) Float(name string, value float64) {
	b.key(name)
	b.data = strconv.AppendFloat(b.data, value, 'g', -1, 64)
}

var neutral = chat.NeutralSampling()

// Sampling adds the settings that every engine spells alike, and returns all of them, none unset.
// Nothing is left out, since no two engines have the same defaults.
func (b *Body) Sampling(sampling chat.Sampling) chat.Sampling {
	sampling = sampling.Or(neutral)
	b.Float("temperature", *sampling.Temperature)
	b.Float("top_p", *sampling.TopP)
	b.Float("min_p", *sampling.MinP)
	b.Float("presence_penalty", *sampling.PresencePenalty)
	b.Float("frequency_penalty", *sampling.FrequencyPenalty)
	return sampling
}

// LogitBias adds biases as an object keyed by id, unless there are none.
func (b *Body) LogitBias(biases map[int32]float64) {
	if len(biases) == 0 {
		return
	}
	b.Object("logit_bias", func() {
		for id, bias := range biases {
			b.Float(strconv.Itoa(int(id)), bias)
		}
	})
}

// IDs adds an array of ids.
func (b *Body) IDs(name string, ids []int32) {
	b.Raw(name, "[")
	b.data = appendIDs(b.data, ids)
	if len(ids) > 0 {
		b.data = b.data[:len(b.data)-1]
	}
	b.data = append(b.data, ']')
}

// threeDigits holds the digits of each number below 1000, as values, the first in the lowest byte.
var threeDigits = func() (table [1000]uint32) {
	for n := range uint32(len(table)) {
		table[n] = n/100 | n/10%10<<8 | n%10<<16
	}
	return table
}()

// appendIDs writes each id and a comma with one store, and no branch on its length.
func appendIDs(data []byte, ids []int32) []byte {
	const store = 8
	const zerosAndComma = ','<<48 | 0x303030303030
	data = slices.Grow(data, store*len(ids)+1024)
	for i, id := range ids {
		n := uint32(id)
		if n >= 1e6 {
			data = append(strconv.AppendInt(data, int64(id), 10), ',')
			data = slices.Grow(data, store*(len(ids)-i))
			continue
		}
		digits := uint64(threeDigits[n/1000]) | uint64(threeDigits[n%1000])<<24
		leadingZeros := bits.TrailingZeros64(digits|1<<40) / 8
		end := len(data)
		binary.LittleEndian.PutUint64(data[end:end+store], (digits|zerosAndComma)>>(8*leadingZeros))
		data = data[:end+7-leadingZeros]
	}
	return data
}
