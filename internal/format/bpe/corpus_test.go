package bpe_test

import (
	"math/rand/v2"
	"strings"
	"unicode/utf8"
)

var passages = []string{
	"The quick brown fox didn't jump; it's asleep, and THEY'RE sure we'll wait. I'd say I'M right, you've lost.",
	"func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {\n\tif err != nil {\n\t\treturn\n\t}\n}\n",
	"class HTTPServerError(Exception):\r\n    def __init__(self, code=404):\r\n        self.__dict__['x'] += 1e-10\r\n\r\n",
	`{"name": "get_weather", "arguments": {"city": "São Paulo", "days": [1, 22, 333, 4444, 55555.5], "ok": null}}`,
	"<table><tr><td><b>bold</b></td></tr></table>\n\n\n<h1>Title</h1> </div> <a href=\"https://example.com/a/b?c=d#e\">.</a>",
	"# Heading\n\n- item\n  - nested\n\n| a | b |\n|---|---|\n```sh\nls -la /usr/bin/ && echo $?\n```\n// comment.\n/* x */\n",
	"今天天气很好，我们去公园散步吧。〇一二三々⺀ 𠀀𠮷 GPT模型2026年12月", "東京タワーは・高さ333メートルです。ー゠゛ｶﾞか\u3099", "안녕하세요, 세계! \u1112\u1161\u11ab\u1100\u1173\u11af 하\u11ab",
	"Привет, мир! Ёлка и\u0306 ΑΒΓ αβγ ς ǅungla İıſ \u212a \u212b \u1c89\u1c8a", "مرحبًا بالعالم ١٢٣٤٥ שָׁלוֹם עוֹלָם", "नमस्ते दुनिया १२३४ \u0958 สวัสดีชาวโลก বাংলা \u09c7\u09be தமிழ்",
	"👩‍👩‍👧‍👦 🇯🇵 👍🏽 ❤️ 🫩 ∑∫√ ½²Ⅷ €£¥ ©™ … — “quoted” ’s ▁▁marks▁", "Cafe\u0301 Vie\u0323\u0302t a\u0301\u0323 \u0301lone A\u030a\u0301B <\u0338 ʰʲ ªº",
	"\x00\x01\x04\x1b[0m\x1c\x7f\u0085\u00a0\u00ad\u180e\u2003\u200b\u2028\u3000\ufeff\ufffd\ue000\U0010ffff \t\v\f",
}

// atoms has a few characters of each kind that a pattern tells apart.
var atoms = strings.Split("a|s|t|re|LL|S|D|Z|é|É|ǅ|ʰ|א|ſ|\u0301|\u3099|中|龦|々|〇|⺀|あ|・|\u3040|1|23|²|٣| | | |  |\t|\u00a0|\u3000|\n|\n|\r|'|'|.|/|<|$|“|😀|\x00|\u200d|\U0010ffff", "|")

func pick[T any](r *rand.Rand, list []T) T { return list[r.IntN(len(list))] }

func atomSoup(r *rand.Rand, most int) string {
	var text strings.Builder
	for range 1 + r.IntN(most) {
		text.WriteString(pick(r, atoms))
	}
	return text.String()
}

func excerpt(r *rand.Rand) string {
	passage := []rune(pick(r, passages))
	start := r.IntN(len(passage))
	return string(passage[start : start+1+r.IntN(len(passage)-start)])
}

// corpus returns some 2,000 texts, the same each time, with the given added tokens, whole and cut, among them.
func corpus(added []string) []string {
	r := rand.New(rand.NewPCG(1, 2))
	texts := append([]string{"", strings.Join(added, "")}, passages...)
	for range 2000 {
		var text strings.Builder
		for range 1 + r.IntN(5) {
			switch r.IntN(8) {
			case 0:
				text.WriteString(pick(r, added))
			case 1:
				token := []rune(pick(r, added))
				text.WriteString(string(token[:r.IntN(len(token))]))
			case 2:
				text.WriteString(strings.Repeat(pick(r, atoms), r.IntN(70)))
			case 3:
				text.WriteRune(r.Int32N(0x20000))
			case 4, 5:
				text.WriteString(atomSoup(r, 12))
			default:
				text.WriteString(excerpt(r))
			}
		}
		texts = append(texts, text.String())
	}
	// Pieces longer than a merge window.
	for _, unit := range []string{"a", " ", "\n", "=", "ab", "中", "😀", "\u0301\u0323", "\U0010ffff"} {
		texts = append(texts, "e"+strings.Repeat(unit, 5003/len(unit))+"x")
	}
	for _, letters := range []string{"acgt", "etaoinshrdlu", "-=*#", " \t", "的一是不了人我在"} {
		texts = append(texts, randomText(r, letters, 7000))
	}
	return texts
}

func randomText(r *rand.Rand, letters string, size int) string {
	var text []byte
	for runes := []rune(letters); len(text) < size; {
		text = utf8.AppendRune(text, pick(r, runes))
	}
	return string(text)
}
