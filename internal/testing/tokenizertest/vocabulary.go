package tokenizertest

import (
	"slices"
	"strings"
	"sync"
)

// Each of these becomes one token: the markup as it is, and the words with and without a space before them.
var (
	markup = []string{
		"\n\n", "  ", "    ", "</", `">`, ">\n", "\">\n", ".\n", ".\n\n", ".</", "><", "></", `="`, `{"`, `":`, ` "`, `",`,
		`"}`, "}}", "\"}}\n", "}\n", " {", ` {"`, `":"`, `","`, " <", "<|", "|>", ":\n", "```", "```\n", "()", "'s", "é", "世界",
	}
	words = strings.Fields(`the a an and of to in is it that for on with as this be are was not you I we The Hello world
		will can call tool function name arguments parameter invoke string true false null value key path file read get
		weather city Paris user assistant system analysis commentary final functions json think answer need let me check`)
)

type vocabulary struct {
	ids    map[string]int
	merges [][2]string
}

var smallVocabulary = sync.OnceValue(func() *vocabulary {
	v := &vocabulary{ids: map[string]int{}}
	// GPT-2's alphabet: a byte that does not print takes the next code point from 256 on.
	var alphabet [256]string
	for b, next := rune(0), rune(256); b < 256; b++ {
		if alphabet[b] = string(b); b <= ' ' || 0x7f <= b && b <= 0xa0 || b == 0xad {
			alphabet[b] = string(next)
			next++
		}
		v.ids[alphabet[b]] = int(b)
	}
	pieces := slices.Clone(markup)
	for _, word := range words {
		pieces = append(pieces, word, " "+word)
	}
	for _, piece := range pieces {
		var symbols []string
		for _, b := range []byte(piece) {
			symbols = append(symbols, alphabet[b])
		}
		v.learn(symbols)
	}
	return v
})

// learn applies the merges so far to symbols, and adds those that join what is left.
func (v *vocabulary) learn(symbols []string) {
	for rank := 0; len(symbols) > 1; rank++ {
		if rank == len(v.merges) {
			v.merges = append(v.merges, [2]string(symbols))
			if _, known := v.ids[symbols[0]+symbols[1]]; !known {
				v.ids[symbols[0]+symbols[1]] = len(v.ids)
			}
		}
		for i := 0; i+1 < len(symbols); i++ {
			if [2]string(symbols[i:]) == v.merges[rank] {
				symbols = slices.Replace(symbols, i, i+2, symbols[i]+symbols[i+1])
			}
		}
	}
}
