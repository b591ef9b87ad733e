package gbnf_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/testing/grammartest"
)

var (
	spellings  = map[int32]string{1: "<x>", 2: "<eos>", 3: "\xe6\x97", 4: "ab"}
	vocabulary = gbnf.Vocabulary{
		Control: map[string]int32{"<x>": 1, "<eos>": 2},
		Stop:    []int32{2},
		Bytes:   func(id int32) []byte { return []byte(spellings[id]) },
	}
)

var faults = map[string]string{
	`start ::= "a"`:                       "no rule named root",
	`root ::= a`:                          "a is not defined",
	"root ::= a_b\na_b ::= \"a\"":         "no _ in a name",
	"root ::= \"a\"\nroot ::= \"b\"":      "defined twice",
	`root ::= root "a" | "a"`:             "left-recursive",
	"root ::= e root | \"a\"\ne ::= [a]?": "left-recursive",
	`root ::= ("a"?)*`:                    "left recursion",
	`root ::= "a" root`:                   "no text can complete",
	`root ::= "a"{0,2000}`:                "unfolds",
	`root ::= ("a"{0,50}){50}`:            "unfolds",
	`root ::= "a"{5,2}`:                   "upper bound",
	`root ::= []`:                         "empty",
	`root ::= [z-a]`:                      "backwards",
	"root ::= \"a\"\nb ::= \"open":        "line 2: a string or class is not closed",
	`root ::= ("a"`:                       "expected )",
	`root ::= "\q"`:                       "unknown escape",
	`root ::= "a" <eos>`:                  "stop token",
	`root ::= Token(1, 2)`:                "stop token",
	`root ::= <[3]>`:                      "not whole characters",
	`root ::= <[99]>`:                     "not in this model's vocabulary",
	`root ::= <y>`:                        "not a control token",
	`root ::= "a" !<x>`:                   "negated token rule follows text",
	`root ::= ExcludeToken(1, 4)`:         "only one token",
}

func TestFaults(t *testing.T) {
	for source, want := range faults {
		if _, err := grammartest.Compile(source, vocabulary); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

var languages = []struct {
	source           string
	allowed, refused []string
}{
	{`root ::= "a\n\"\x41\u65e5" # a comment`, []string{"a\n\"A日"}, []string{"a", "a\n\"A本"}},
	{"root ::= [^a-c\\]] [+-]\n  | \"\"", []string{"d-", "😀+", ""}, []string{"b+", "]+", "\xff+"}},
	{`root ::= ("a" | "bc"){2,3} .?`, []string{"abc", "aaaz"}, []string{"a", "aaaaa"}},
	{"root ::= \"(\" root* \")\" | n+\nn ::= [0-9]", []string{"(()(12))"}, []string{"(()", "())"}},
}

func compile(t *testing.T, source string) grammartest.Matcher {
	t.Helper()
	m, err := grammartest.Compile(source, vocabulary)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return m
}

func acceptsBytes(m grammartest.Matcher, text string) (ok bool) {
	for i := range len(text) {
		if m, ok = m.Accept(-1, []byte{text[i]}); !ok {
			return false
		}
	}
	return m.Done()
}

func TestLanguagesSurvivePrinting(t *testing.T) {
	for _, language := range languages {
		g, err := gbnf.Parse(language.source)
		if err != nil {
			t.Fatal(err)
		}
		for _, source := range []string{language.source, g.GBNF(), g.EBNF()} {
			m := compile(t, source)
			random := m.Random(rand.New(rand.NewPCG(1, 2)), 20, nil)
			for _, text := range append(language.allowed, grammartest.Join(m.Shortest()), grammartest.Join(random)) {
				if !acceptsBytes(m, text) {
					t.Errorf("%s refuses %q", source, text)
				}
			}
			for _, text := range language.refused {
				if acceptsBytes(m, text) {
					t.Errorf("%s allows %q", source, text)
				}
			}
		}
	}
}

func TestTokenRulesMatchIDs(t *testing.T) {
	for _, source := range []string{`root ::= !<x>* <[1]> "<x>"`, `root ::= ExcludeToken(1)* Token(1) "<x>"`} {
		m := compile(t, source)
		if acceptsBytes(m, "<x><x>") {
			t.Errorf("%s takes a spelling for the token", source)
		}
		for _, id := range []int32{4, 1, 1} {
			m, _ = m.Accept(id, vocabulary.Bytes(id))
		}
		if !m.Done() {
			t.Errorf("%s refuses its tokens", source)
		}
	}
}

func TestExposedTokenIsSpelt(t *testing.T) {
	source := "root ::= <x> sign <x> \"b\" <x>\nsign ::= [<>]"
	g, _ := gbnf.Parse(source)
	if err := g.Resolve(vocabulary); err != nil {
		t.Fatal(err)
	}
	if got, want := g.GBNF(), "root ::= <[1]> sign \"<x>\" \"b\" <[1]>\nsign ::= [<>]\n"; got != want {
		t.Errorf("got %s", got)
	}
	for source, want := range map[string]bool{source: true, g.GBNF(): false} {
		if m, _ := compile(t, source).Accept(1, []byte("<x>")); m.Aborts(1, "<x>") != want {
			t.Errorf("%s: aborts is not %v", source, want)
		}
	}
}

func TestRestKeepsCountsAndRecursion(t *testing.T) {
	m, _ := compile(t, `root ::= "(" root ")" | "ab"{2,3} "c"{2,}`).Accept(-1, []byte("((aba"))
	rest := compile(t, m.Rest().GBNF())
	for text, want := range map[string]bool{"bcc))": true, "babccc))": true, "bababcc))": false, "bc))": false, "bcc)": false} {
		if acceptsBytes(rest, text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestAmbiguityIsBounded(t *testing.T) {
	if _, ok := compile(t, `root ::= "a" root "b" | "a" root "c" | ""`).Accept(-1, []byte(strings.Repeat("a", 60))); ok {
		t.Error("2^60 stacks were followed")
	}
}

func FuzzParse(f *testing.F) {
	for source := range faults {
		f.Add(source)
	}
	for _, language := range languages {
		f.Add(language.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		g, err := gbnf.Parse(source)
		if err != nil || g.Resolve(vocabulary) != nil || g.Check() != nil {
			return
		}
		for _, printed := range []string{g.GBNF(), g.EBNF()} {
			if _, err := gbnf.Parse(printed); err != nil {
				t.Errorf("%s: %v", printed, err)
			}
		}
	})
}
