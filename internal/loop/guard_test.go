package loop_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"gasket/internal/loop"
	"gasket/internal/tokenizer/tokenizertest"
)

type token struct {
	id   int32
	text []byte
}

type vocabulary func(text string) []token

// words stands in for a tokenizer where none is installed.
func words(text string) (tokens []token) {
	for text != "" {
		word := []byte(text[:wordLength(text)])
		tokens, text = append(tokens, token{int32(crc32.ChecksumIEEE(word) >> 1), word}), text[len(word):]
	}
	return tokens
}

// wordLength takes a Thai word, two ideographs, a digit, or a run of letters, signs or space.
func wordLength(text string) int {
	rest := strings.TrimPrefix(text, " ")
	first, size := utf8.DecodeRuneInString(rest)
	isSign := func(r rune) bool { return !unicode.IsSpace(r) && !unicode.IsLetter(r) && !unicode.IsNumber(r) }
	switch {
	case unicode.Is(unicode.Thai, first):
		thai := languages["thai"].words
		rest = rest[len(thai[slices.IndexFunc(thai, func(word string) bool { return strings.HasPrefix(rest, word) })]):]
	case unicode.Is(unicode.Han, first):
		if second, more := utf8.DecodeRuneInString(rest[size:]); unicode.Is(unicode.Han, second) {
			size += more
		}
		rest = rest[size:]
	case unicode.IsLetter(first):
		rest = strings.TrimLeftFunc(rest, unicode.IsLetter)
	case unicode.IsNumber(first) && rest == text:
		rest = rest[size:]
	case rest != "" && isSign(first):
		rest = strings.TrimLeft(strings.TrimLeftFunc(rest, isSign), "\n")
	default:
		rest = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	return len(text) - len(rest)
}

func installed(tb testing.TB, name string) vocabulary {
	t := tokenizertest.Real(tb, name)
	return func(text string) []token {
		ids := t.EncodePlain(text)
		tokens := make([]token, len(ids))
		for i, id := range ids {
			tokens[i] = token{id, t.Bytes(id)}
		}
		return tokens
	}
}

func forVocabularies(t *testing.T, test func(t *testing.T, split vocabulary)) {
	t.Run("words", func(t *testing.T) { test(t, words) })
	t.Run("deepseek_v4", func(t *testing.T) { test(t, installed(t, "deepseek_v4")) })
}

func newWriter(seed uint64, name string, split vocabulary) writer {
	return writer{rand.New(rand.NewPCG(seed, 1)), languages[name], func(text string) int { return len(split(text)) }}
}

// firesAt returns the number of tokens that the guard took to fire, or -1.
func firesAt(guard *loop.Guard, tokens []token) int {
	for i, token := range tokens {
		if guard.Add(token.id, token.text) {
			return i + 1
		}
	}
	return -1
}

// cycleDelay runs a cycle after some honest text, and returns the tokens from its start until the guard fires.
func cycleDelay(guard *loop.Guard, split vocabulary, w writer, shape string, period, length int) (delay, truePeriod int) {
	if firesAt(guard, split(w.prose(700))) >= 0 {
		return 0, 0
	}
	round := w.sentences(period)
	truePeriod = w.count(cycles[shape](w, round, 2))
	return firesAt(guard, split(repeat(length/truePeriod+2, func(i int) string { return cycles[shape](w, round, i) }))), truePeriod
}

func TestReasoningCatchesShortCyclesWithin2000Tokens(t *testing.T) {
	forVocabularies(t, func(t *testing.T, split vocabulary) {
		for name := range languages {
			for shape := range cycles {
				for _, period := range []int{10, 60, 250, 500} {
					w := newWriter(uint64(period), name, split)
					if shape == "counting inside" {
						period = period * 3 / 4 // The numbers make up the rest.
					}
					if delay, _ := cycleDelay(loop.NewReasoning(), split, w, shape, period, 2200); delay < 1 || delay > 2000 {
						t.Errorf("%s, %s, period %d: fired after %d", name, shape, period, delay)
					}
				}
			}
		}
		for _, unit := range []string{"!", " wait", "\n", "3", "ha", "1 + 1 = 2\n", "}\n", "x = f(y);\n", "。", "| | |\n"} {
			unit := split(unit)
			if delay := firesAt(loop.NewReasoning(), slices.Repeat(unit, 2000/len(unit))); delay < 0 {
				t.Errorf("%q repeated was not caught", unit[0].text)
			}
		}
	})
}

func TestReasoningCatchesLongCyclesInTheirThirdRound(t *testing.T) {
	forVocabularies(t, func(t *testing.T, split vocabulary) {
		for shape := range cycles {
			for _, period := range []int{520, 900, 3000} {
				for _, name := range []string{"english", "chinese"} {
					delay, period := cycleDelay(loop.NewReasoning(), split, newWriter(2, name, split), shape, period, 3*period)
					if delay < period || delay > 3*period {
						t.Errorf("%s, %s, period %d: fired after %d", name, shape, period, delay)
					}
				}
			}
		}
		if delay, period := cycleDelay(loop.NewReasoning(), split, newWriter(3, "english", split), "exact", 30000, 90000); delay < 2*period || delay > 3*period {
			t.Errorf("period %d: fired after %d", period, delay)
		}
	})
}

func TestReasoningCatchesALoopThatBeginsInACopy(t *testing.T) {
	w, guard := newWriter(4, "english", words), loop.NewReasoning()
	round := w.prose(100)
	if at := firesAt(guard, words(strings.Repeat(w.prose(5000)+round, 2))); at >= 0 {
		t.Fatalf("the copy fired after %d", at)
	}
	if at := firesAt(guard, words(strings.Repeat(round, 18))); at < 0 {
		t.Error("the loop was not caught")
	}
}

func TestAnswerWaitsFor8000Tokens(t *testing.T) {
	forVocabularies(t, func(t *testing.T, split vocabulary) {
		for _, name := range []string{"english", "chinese"} {
			for _, shape := range []string{"exact", "shuffled"} {
				for _, period := range []int{10, 900} {
					delay, period := cycleDelay(loop.NewAnswer(), split, newWriter(5, name, split), shape, period, 12000)
					if delay < 8000+period*9/10 || delay > 8200+3*period {
						t.Errorf("%s, %s, period %d: fired after %d", name, shape, period, delay)
					}
				}
			}
		}
	})
}

func TestAnEndlessGridEnds(t *testing.T) {
	zeros := words(strings.Repeat("0, ", 12000))
	if at := firesAt(loop.NewReasoning(), zeros); at < 8000 || at > 8500 {
		t.Errorf("reasoning fired after %d", at)
	}
	if at := firesAt(loop.NewAnswer(), zeros); at < 32000 || at > 32500 {
		t.Errorf("the answer fired after %d", at)
	}
}

func TestProseComesThroughAVocabularyOfBytes(t *testing.T) {
	for name := range languages {
		var tokens []token
		for _, b := range []byte(newWriter(8, name, words).prose(10_000)) {
			tokens = append(tokens, token{int32(b), []byte{b}})
		}
		if at := firesAt(loop.NewReasoning(), tokens); at >= 0 {
			t.Errorf("%s fired after %d", name, at)
		}
	}
}

func TestHonestRepetitionComesThrough(t *testing.T) {
	forVocabularies(t, func(t *testing.T, split vocabulary) {
		for name, text := range honestTexts(newWriter(6, "english", split)) {
			tokens := split(text)
			if reasoning, answer := firesAt(loop.NewReasoning(), tokens), firesAt(loop.NewAnswer(), tokens); reasoning >= 0 || answer >= 0 {
				t.Errorf("%s, of %d tokens: fired after %d as reasoning and %d as an answer", name, len(tokens), reasoning, answer)
			}
		}
	})
}

type sample struct {
	ID    string `json:"id"`
	Loops bool   `json:"loops"`
	Text  string `json:"text"`
}

func realSamples(tb testing.TB) []sample {
	data, err := os.ReadFile("testdata/smollm2.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	var samples []sample
	for line := range bytes.Lines(data) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			tb.Fatal(err)
		}
		samples = append(samples, s)
	}
	return samples
}

func TestRealLoops(t *testing.T) {
	split := installed(t, "smollm2")
	for _, s := range realSamples(t) {
		if at := firesAt(loop.NewReasoning(), split(s.Text)); (at >= 0) != s.Loops || at > 2000 {
			t.Errorf("%s: fired after %d", s.ID, at)
		}
	}
}

func TestMemoryIsBounded(t *testing.T) {
	tokens := words(newWriter(7, "english", words).prose(100_000))
	for length, limit := range map[int]int64{500: 8 << 10, len(tokens): 100 << 10} {
		guards := make([]*loop.Guard, 8)
		before := liveHeap()
		for i := 0; i < len(guards); i += 2 {
			guards[i], guards[i+1] = loop.NewReasoning(), loop.NewAnswer()
			if firesAt(guards[i], tokens[:length]) >= 0 || firesAt(guards[i+1], tokens[:length]) >= 0 {
				t.Fatal("prose fired a guard")
			}
		}
		if pair := (liveHeap() - before) / int64(len(guards)/2); pair > limit {
			t.Errorf("both guards hold %d bytes after %d tokens", pair, length)
		}
		runtime.KeepAlive(guards)
	}
	runtime.KeepAlive(tokens)
	// Only the tables' growth allocates, and the race detector adds to that.
	if allocations := testing.AllocsPerRun(1, func() { firesAt(loop.NewReasoning(), tokens) }); allocations > 32 {
		t.Errorf("%v allocations for %d tokens", allocations, len(tokens))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestCalls(t *testing.T) {
	// Each letter is a call. A bar stands between deliveries, and ! for a runaway.
	for calls, want := range map[string]string{
		"abc":       "a|b|c|",
		"aa":        "a||a",
		"aab":       "a||ab|",
		"aaaa":      "a||!",
		"abab":      "a|b|||ab",
		"abababab":  "a|b|||!",
		"abcabcabc": "a|b|c||||!",
		"abbb":      "a|b||!",
		"tatbtct":   "t|a||tb||tc||t",
	} {
		var guard loop.Calls[rune]
		var got strings.Builder
		for _, call := range calls {
			release, runaway := guard.Add(string(call), call)
			if runaway {
				got.WriteString("!")
				break
			}
			fmt.Fprintf(&got, "%s|", string(release))
		}
		if got.WriteString(string(guard.Flush())); got.String() != want {
			t.Errorf("%s gives %s, want %s", calls, &got, want)
		}
	}
}
