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
