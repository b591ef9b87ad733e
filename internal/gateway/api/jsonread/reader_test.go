package jsonread

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var roomy = Limits{MaxNesting: 1000, MaxItems: 1 << 20}

// walk reads a whole document through the public methods.
func walk(r *Reader) {
	switch r.Peek() {
	case '{':
		r.Tag("type")
		for range r.Object() {
			walk(r)
		}
	case '[':
		for range r.Array() {
			walk(r)
		}
	case '"':
		_ = r.String()
	default:
		r.Skip()
	}
}

// FuzzReader holds the reader to a general decoder's verdict, strings and compact form.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0.5e+3,true,false,null,{"type":"x"}],"":{}}`, ` [ ] `, `"plain text that is longer than a word"`,
		`"a\n\t\"\\\/\b\f\r and a long tail after the escapes\u00e9\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83dx"`, `"\ud83d\u0041"`,
		"\"\xff\xfe\xe2\x82 cut\"", "\"raw\nnewline\"", `"\x"`, `"\u12g4"`, `"\`, `"open`, `01`, `1.`, `-`, `1e`, `[1,]`, `{"a":1,}`, `{"a" 1}`,
		`{1:2}`, `nul`, `{"a":nope}`, `{} x`, ``, "\x00", `{"\u0061":1,"a":2}`, `"春天é` + strings.Repeat(`\n春`, 600) + `"`,
	} {
		f.Add([]byte(seed))
	}
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	f.Fuzz(func(t *testing.T, data []byte) {
		if bytes.HasPrefix(data, []byte("\xef\xbb\xbf")) || bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > roomy.MaxNesting {
			t.Skip()
		}
		want, wantErr := jsontext.AppendFormat(nil, data, lenient)
		walker, copier := New(data, roomy), New(data, roomy)
		walk(walker)
		raw := copier.Raw()
		if (walker.Close() == nil) != (wantErr == nil) || (copier.Close() == nil) != (wantErr == nil) {
			t.Fatalf("got %v and %v, want %v", walker.Close(), copier.Close(), wantErr)
		}
		if wantErr == nil && !bytes.Equal(raw, want) {
			t.Fatalf("got %q, want %q", raw, want)
		}
		var text string
		if wantErr == nil && want[0] == '"' && json.Unmarshal(want, &text) == nil {
			if got := New(data, roomy).String(); got != text {
				t.Fatalf("got %q, want %q", got, text)
			}
		}
	})
}

func TestLimitsAreExact(t *testing.T) {
	limits := Limits{MaxNesting: 4, MaxItems: 5}
	for document, want := range map[string]string{
		`{"a":[{"b":[]}]}`:     "",
		`{"a":[{"b":[[]]}]}`:   "--max-nesting",
		`[[[[{}]]]]`:           "--max-nesting",
		`["[[[[[[[[[[[[[[[["]`: "",
		`[1,[2,3],4]`:          "",
		`[1,[2,3],4,5]`:        "`[3]` is beyond the limit of 5 items",
	} {
		r := New([]byte(document), limits)
		walk(r)
		if err := r.Close(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", document, err, want)
		}
	}
}

func TestIntegers(t *testing.T) {
	for number, want := range map[string]int{"5": 5, "5.0": 5, "5e2": 500, "1e400": 1<<31 - 1, "9007199254740991": 1<<31 - 1, "5.5": 0, "-1": 0, `"5"`: 0} {
		r := New([]byte(number), roomy)
		if got := r.Int(1); got != want || (r.Close() == nil) != (want != 0) {
			t.Errorf("%s: got %d and %v, want %d", number, got, r.Close(), want)
		}
	}
}

func TestVisitComesBack(t *testing.T) {
	r := New([]byte(`{"a":[1,2],"b":7}`), roomy)
	var got []int
	for name := range r.Object() {
		if string(name) == "a" {
			for range r.Array() {
				r.Visit("b", func() { got = append(got, r.Int(0)) })
				got = append(got, r.Int(0))
			}
		}
	}
	if err := r.Close(); err != nil || len(got) != 4 || [4]int(got) != [4]int{7, 1, 7, 2} {
		t.Errorf("got %v and %v", got, err)
	}
}
