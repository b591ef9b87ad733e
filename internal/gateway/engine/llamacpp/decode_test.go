package llamacpp

import (
	"fmt"
	"slices"
	"testing"

	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
)

// composing normalizes as Qwen's tokenizer does, so that encoding does not give the same bytes back.
type composing struct{ engine.Vocabulary }

func (c composing) SpellPlain(text string) []int32 {
	if text == "\u212b" {
		text = "\u00c5"
	}
	return c.Vocabulary.SpellPlain(text)
}

func TestLostIDs(t *testing.T) {
	const control = 256
	vocabulary := composing{enginetest.ByteTokenizer("<c>")}
	for _, c := range []struct {
		name, content string
		id, predicted int32
		want          []int32
	}{
		{"none lost", "a", 'a', 1, []int32{'a'}},
		{"a character", "€", 0xac, 3, []int32{0xe2, 0x82, 0xac}},
		{"one that normalizes", "\u212b", 0xab, 3, []int32{0xe2, 0x84, 0xab}},
		{"a hidden control token", "", control, 1, []int32{control}},
		{"a count that runs ahead", "a", 'a', 4, []int32{'a'}},
		{"a count that ran ahead before", "é", 0xa9, 1, []int32{0xc3, 0xa9}},
		{"a stray byte", "\ufffd", 0xbd, 1, []int32{0xbd}},
		{"half a character, then a control token", "\ufffd", control, 2, []int32{0xef, 0xbf, 0xbd, control}},
	} {
		var chunk engine.Chunk
		d := decoder{leg: &engine.Leg{Vocabulary: vocabulary}}
		event := fmt.Appendf(nil, `{"content":"%s","tokens":[%d],"stop":false,"tokens_predicted":%d}`, c.content, c.id, c.predicted)
		if err := d.decode(event, &chunk); err != nil || !slices.Equal(chunk.IDs, c.want) || chunk.Generated != int(c.predicted) {
			t.Errorf("%s: %+v, %v", c.name, chunk, err)
		}
	}
}

// words adds a token of several bytes.
type words struct{ engine.Vocabulary }

const word = 1000

func (w words) Bytes(id int32) []byte {
	if id == word {
		return []byte("word")
	}
	return w.Vocabulary.Bytes(id)
}

func TestTokensThatComeWithoutTheirText(t *testing.T) {
	const control, stop = 256, 'z'
	type event struct {
		content       string
		id, predicted int32
	}
	for _, c := range []struct {
		name   string
		events []event
		// The ids spell before until the finish, which adds after. Its last id is taken for the stop token if it is an eos.
		before, finish, after string
	}{
		{"no reverse prompt after all", []event{{"", 'a', 1}, {"", 'b', 2}, {"abc", 'c', 3}, {"a", 'a', 4}}, "abca", "limit", ""},
		{"a control token among them", []event{{"", 'a', 1}, {"", control, 2}, {"ac", 'c', 3}}, "a<c>c", "limit", ""},
		{"a control token after them", []event{{"", word, 1}, {"word", control, 2}}, "word<c>", "eos", ""},
		{"a character after them", []event{{"", 'a', 1}, {"a€", 0xac, 4}}, "a€", "limit", ""},
		{"a character among them", []event{{"", 'a', 1}, {"", 0xac, 4}, {"", 'b', 5}, {"a€bc", 'c', 6}}, "a€bc", "limit", ""},
		{"a character whose bytes repeat", []event{{"", 0x80, 3}, {"\u3000a", 'a', 4}}, "\u3000a", "limit", ""},
		{"the limit", []event{{"", 'a', 1}, {"", 0xac, 4}}, "", "limit", "a"},
		{"a stop id", []event{{"", 'a', 1}, {"", stop, 2}}, "az", "limit", ""},
		{"a reverse prompt", []event{{"a", 'a', 1}, {"", 'b', 2}, {"", 0xac, 5}}, "a", "word", ""},
		{"one that begins inside a token", []event{{"wor", word, 1}}, "wor", "word", ""},
		{"one that begins inside an earlier token", []event{{"", word, 1}, {"wor", '!', 2}}, "wor", "word", ""},
		{"an end token that only the server knows", []event{{"a", 'a', 1}, {"", word, 2}}, "a", "eos", "word"},
		{"control tokens, which do not wait", []event{{"", control, 1}, {"<", '<', 2}, {"", control, 3}}, "<c><<c>", "limit", ""},
	} {
		var chunk engine.Chunk
		vocabulary := words{enginetest.ByteTokenizer("<c>")}
		d := decoder{leg: &engine.Leg{Vocabulary: vocabulary, StopIDs: []int32{stop}}}
		decode := func(format string, values ...any) (text string) {
			if err := d.decode(fmt.Appendf(nil, format, values...), &chunk); err != nil {
				t.Fatalf("%s: %v", c.name, err)
			}
			for _, id := range chunk.IDs {
				text += string(vocabulary.Bytes(id))
			}
			return text
		}
		var before string
		for _, e := range c.events {
			before = decode(`{"content":"%s","tokens":[%d],"stop":false,"tokens_predicted":%d,"completion_probabilities":[{"logprob":-%[2]d}]}`, e.content, e.id, e.predicted)
		}
		if all := decode(`{"stop":true,"stop_type":%q}`, c.finish); before != c.before || all != c.before+c.after {
			t.Errorf("%s: got %q, and %q with the finish", c.name, before, all)
		}
		for i, token := range chunk.Logprobs {
			if token.ID != chunk.IDs[i] || !token.Unscored && token.Logprob != -float64(token.ID) || token.Unscored && token.ID == 'a' {
				t.Errorf("%s: id %d has the score %+v", c.name, chunk.IDs[i], token)
			}
		}
	}
}
