package bpe_test

import (
	"errors"
	"strings"
	"testing"

	"gasket/internal/format/bpe"
)

const (
	tinyVocab  = `"vocab":{"a":0,"b":1,"ab":2,"\u0120":3}`
	tinyMerges = `"merges":[["a","b"]]`
	tinySplit  = `{"type":"ByteLevel","add_prefix_space":false}`
	tinyFile   = `{"added_tokens":[{"id":9,"content":"<x>","lstrip":false}],"normalizer":null,"pre_tokenizer":` + tinySplit +
		`,"model":{"type":"BPE",` + tinyVocab + `,` + tinyMerges + `}}`
)

func TestFormsOfTokenizerJSON(t *testing.T) {
	for old, changed := range map[string]string{
		tinyMerges:                   `"merges":["a b"]`,
		tinyVocab + `,` + tinyMerges: tinyMerges + `,` + tinyVocab,
		`"type":"BPE",`:              ``,
		`"normalizer":null`:          `"normalizer":{"type":"Sequence","normalizers":[{"type":"NFC"}]}`,
		tinySplit: `{"type":"Sequence","pretokenizers":[{"type":"Split","behavior":"Removed","invert":true,"pattern":{"Regex":
			"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"}},{"type":"ByteLevel","use_regex":false}]}`,
	} {
		tok, err := bpe.FromJSON([]byte(strings.Replace(tinyFile, old, changed, 1)))
		if err != nil {
			t.Errorf("%s: %v", changed, err)
		} else if got := spell(tok, tok.EncodeString("ab ba<x>")); got != "ab| |b|a|{<x>}" || tok.Size() != 10 {
			t.Errorf("%s: got %q from %d tokens", changed, got, tok.Size())
		}
	}
}

func checkRefusal(t *testing.T, err error, cause string, unsupported bool) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, bpe.ErrUnsupported) != unsupported {
		t.Errorf("got %v, want an error about %q with unsupported = %v", err, cause, unsupported)
	}
}

func TestRefusedTokenizerJSON(t *testing.T) {
	for _, c := range []struct {
		old, changed, cause string
		unsupported         bool
	}{
		{`"BPE"`, `"WordPiece"`, "WordPiece", true},
		{`"BPE",` + tinyVocab, `"Unigram","vocab":[["a",-1.5]]`, "Unigram", true},
		{`"BPE"`, `"BPE","end_of_word_suffix":"</w>"`, "suffix", true},
		{`"normalizer":null`, `"normalizer":{"type":"NFKC"}`, "NFKC", true},
		{`"lstrip":false`, `"single_word":true`, "single_word", true},
		{`"add_prefix_space":false`, `"add_prefix_space":true`, "ByteLevel", true},
		{tinySplit, `{"type":"Metaspace"}`, "neither byte-level", true},
		{tinySplit + `,"model":{`, `null,"model":{"byte_fallback":true,`, "a space", true},
		{tinySplit, `{"type":"Sequence","pretokenizers":[{"type":"Split","behavior":"Isolated","pattern":{"Regex":"(x+"}},` + tinySplit + `]}`, "(x+", true},
		{`"ab":2`, `"ba":2`, "merge 0", false},
		{`"ab":2`, `"ab":-2`, "id -2", false},
		{`"ab":2`, `"ab":"2"`, "integer", false},
		{`{"id":9`, `{"id":9,"content":"<y>"},{"id":9`, "two added tokens", false},
		{`"id":9`, `"id":2000000000`, "id 2000000000", false},
		{`["a","b"]`, `["a"]`, "invalid character", false},
		{`["a","b"]`, `["a",1]`, "string", false},
		{tinyVocab + `,`, ``, "empty", false},
		{`"model"`, `"other"`, "no model", false},
		{`]]}}`, `]`, "EOF", false},
	} {
		_, err := bpe.FromJSON([]byte(strings.Replace(tinyFile, c.old, c.changed, 1)))
		checkRefusal(t, err, c.cause, c.unsupported)
	}
}

func TestRefusedVocabularies(t *testing.T) {
	_, err := bpe.FromVocabulary(bpe.Vocabulary{Model: "t5"})
	checkRefusal(t, err, `"t5"`, true)
	_, err = bpe.FromVocabulary(bpe.Vocabulary{Model: "llama", Tokens: []string{"a"}})
	checkRefusal(t, err, "0 scores", false)
	_, err = bpe.FromVocabulary(bpe.Vocabulary{Model: "gpt2", Pre: "whitespace"})
	checkRefusal(t, err, `"whitespace"`, true)
	_, err = bpe.FromVocabulary(bpe.Vocabulary{Model: "gemma4", Tokens: []string{"a"}})
	checkRefusal(t, err, "<0x00>", true)
	_, err = bpe.FromVocabulary(bpe.Vocabulary{Model: "gpt2", Pre: "qwen2", Tokens: []string{"a"}, Types: []int32{1, 1}})
	checkRefusal(t, err, "2 token types", false)
	_, err = bpe.FromTiktoken([]byte("YQ== 0\nversion https\n"), nil)
	checkRefusal(t, err, "line 2", false)
	_, err = bpe.FromTiktoken([]byte("YQ== 0\n"), nil)
	checkRefusal(t, err, "does not say how to split", true)
}

const tinyTekken = `{"config":{"pattern":"'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+",
"default_vocab_size":5,"default_num_special_tokens":2,"version":"v13"},"special_tokens":[{"rank":0,"token_str":"[ARGS]"}],
"vocab":[{"rank":0,"token_bytes":"YQ=="},{"rank":1,"token_bytes":"Yg=="},{"rank":2,"token_bytes":"YWI="},{"rank":3,"token_bytes":"YmE="}]}`

func TestTekken(t *testing.T) {
	tok := must(bpe.FromTekken([]byte(tinyTekken)))
	if got := spell(tok, tok.EncodeString("ab[ARGS]ba<SPECIAL_1>")); got != "ab|{[ARGS]}|b|a|{<SPECIAL_1>}" || tok.Size() != 5 {
		t.Errorf("got %q from %d tokens", got, tok.Size())
	}
	for _, c := range [][3]string{
		{`"pattern"`, `"other"`, "no pattern"},
		{`size":5`, `size":7`, "4 ranks"},
		{`tokens":2`, `tokens":-1`, "-1 are special"},
		{`"special_tokens"`, `"other"`, `"v13"`},
		{`0,"token_str`, `2,"token_str`, "rank 2"},
		{`"rank":1`, `"rank":9`, "rank 9"},
		{`YQ==`, `!`, "base64"},
	} {
		_, err := bpe.FromTekken([]byte(strings.Replace(tinyTekken, c[0], c[1], 1)))
		checkRefusal(t, err, c[2], false)
	}
}

func FuzzFromJSON(f *testing.F) {
	f.Add([]byte(tinyFile))
	f.Add([]byte(strings.Replace(tinyFile, tinyMerges, `"ignore_merges":true,"merges":["a b"]`, 1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		tok, err := bpe.FromJSON(data)
		if err != nil {
			return
		}
		for _, id := range tok.EncodeString("ab ba<x>é" + strings.Repeat("ab", 1100)) {
			if tok.Bytes(id) == nil {
				t.Fatalf("id %d has no token", id)
			}
		}
	})
}
