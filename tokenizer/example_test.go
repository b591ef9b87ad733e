package tokenizer_test

import (
	"fmt"
	"log"

	"gasket/tokenizer"
)

// A real tokenizer.json comes with its model.
const tokenizerJSON = `{
	"added_tokens": [{"id": 5, "content": "<i>", "special": true}],
	"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
	"decoder": {"type": "ByteLevel"},
	"model": {"type": "BPE", "vocab": {"h": 0, "i": 1, "<": 2, ">": 3, "hi": 4}, "merges": [["h", "i"]]}
}`

func Example() {
	t, err := tokenizer.FromJSON([]byte(tokenizerJSON))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Encode("hi<i>"), t.EncodePlain("hi<i>"), t.Decode(4, 5), t.IsControl(5), t.HasControl("<i>"), t.Size())
	// Output: [4 5] [4 2 1 3] hi<i> true true 6
}
