package jsontree

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAppendSpellsAsPythonDoes(t *testing.T) {
	for raw, want := range map[string]string{
		`{"z" :1,"a":[ true,null,{}],"m":{"k":[]}}`:    `{"z": 1, "a": [true, null, {}], "m": {"k": []}}`,
		`[1.0,1e2,1E16,1e15,0.0001,0.00001,-0,-0.0]`:   `[1.0, 100.0, 1e+16, 1000000000000000.0, 0.0001, 1e-05, 0, -0.0]`,
		`[2.50,123456789012345678901234567890,-1e999]`: `[2.5, 123456789012345678901234567890, -Infinity]`,
		`"\u00e9\/<\u001f\n\"\\\ud83d\ude00"`:          `"é/<\u001f\n\"\\😀"`,
		`"\ud83d"`:                                     "\"\ufffd\"",
	} {
		if got := Python.Append([]byte("="), Parse(raw)); string(got) != "="+want {
			t.Errorf("%s: got %s; want =%s", raw, got, want)
		}
	}
}

func TestParseRefusesWhatIsNotOneValue(t *testing.T) {
	for _, raw := range []string{``, `{"a":`, `[1,]`, `{} {}`, `1 x`, `{1:2}`, `}`} {
		if got, err := ParseDepth(raw, 9); !errors.Is(err, ErrInvalid) || got != nil {
			t.Errorf("%q: got %v, %v", raw, got, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	if _, err := ParseDepth(`[{"a":1}]`, 2); err != nil {
		t.Errorf("at the bound: %v", err)
	}
	if _, err := ParseDepth(`[{"a":[`, 2); !errors.Is(err, ErrTooDeep) {
		t.Errorf("past the bound: %v", err)
	}
	if Parse(strings.Repeat("[", 10_001)+strings.Repeat("]", 10_001)) != nil {
		t.Error("the decoder's own bound is gone")
	}
}

// A large object is looked up through an index.
func TestTheLastOfARepeatedKeyCounts(t *testing.T) {
	for _, others := range []int{0, 40} {
		source, want := `{"a":1,`, []string{}
		for i := range others {
			source, want = source+fmt.Sprintf(`"k%d":0,`, i), append(want, fmt.Sprintf("k%d=0", i))
		}
		object := Parse(source + `"a":2.50}`)
		var got []string
		for key, member := range object.Members {
			got = append(got, key+"="+member.Text)
		}
		if !slices.Equal(got, append(want, "a=2.50")) || object.Get("a").Text != "2.50" || object.Get("b").Get("c") != nil {
			t.Errorf("with %d other keys: got %q", others, got)
		}
	}
}
