package parse_test

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
)

func named(tb testing.TB, name string) *spec.Dialect {
	tb.Helper()
	d, err := spec.Named(name)
	if err != nil {
		tb.Fatal(err)
	}
	return d
}

// parseInPieces feeds the output in pieces of random sizes.
func parseInPieces(options parse.Options, output string, cut bool, random *rand.Rand) parse.Result {
	options.Strictness = parse.Never
	p := parse.New(options)
	var folder parse.Folder
	for output != "" {
		n := min(len(output), 1+random.IntN(12))
		p.Feed([]byte(output[:n]), false)
		folder.Add(p.Events())
		output = output[n:]
	}
	p.Finish(cut)
	folder.Add(p.Events())
	return folder.Result(p.FinishReason())
}

// parseEveryWay fails the test unless all chunkings agree on a result that a client can use.
func parseEveryWay(tb testing.TB, options parse.Options, output string, cut bool) parse.Result {
	tb.Helper()
	whole := parse.Parse(options, []byte(output), cut, 0)
	random := rand.New(rand.NewPCG(uint64(len(output)), 1))
	for _, other := range []parse.Result{parse.Parse(options, []byte(output), cut, 1), parseInPieces(options, output, cut, random)} {
		if !reflect.DeepEqual(whole, other) {
			tb.Fatalf("chunking changes the result of %q (cut %v)\nwhole:  %+q\npieces: %+q", output, cut, whole, other)
		}
	}
	if !utf8.ValidString(whole.Content) || !utf8.ValidString(whole.Reasoning) {
		tb.Fatalf("%q gives invalid UTF-8: %+q", output, whole)
	}
	for _, call := range whole.Calls {
		arguments := jsontext.Value(call.Arguments)
		if call.Name == "" || arguments.Kind() != '{' || !arguments.IsValid(jsontext.AllowInvalidUTF8(true)) || !utf8.Valid(arguments) {
			tb.Fatalf("%q gives the unusable call %+q", output, call)
		}
	}
	return whole
}

// exactLeak returns a marker that is markup wherever it stands, if the result's prose holds one.
func exactLeak(d *spec.Dialect, got parse.Result) string {
	for _, marker := range d.OwnMarkers() {
		if token := d.TokenOf(marker.Text); !marker.Inner && strings.Contains(got.Content+"\n"+got.Reasoning, token) {
			return token
		}
	}
	return ""
}

func TestCases(t *testing.T) {
	for _, c := range parsertest.Cases(t) {
		t.Run(c.ID, func(t *testing.T) {
			got := parseEveryWay(t, c.Options(named(t, c.Dialect)), c.Output, c.Cut())
			if err := c.Check(got); err != nil {
				t.Error(err)
			}
			if c.Kind == "clean" && len(got.Repairs) > 0 {
				t.Errorf("a clean output has the repairs %v", got.Repairs)
			}
		})
	}
}

// A prefix may give fewer calls than the whole output, and never another.
func TestEveryPrefixOfACaseEndsCleanly(t *testing.T) {
	for _, c := range parsertest.Cases(t) {
		options := c.Options(named(t, c.Dialect))
		whole := parse.Parse(options, []byte(c.Output), c.Cut(), 0)
		for end := range len(c.Output) {
			prefix := c.Output[:end]
			got := parseEveryWay(t, options, prefix, true)
			if leak := exactLeak(options.Dialect, got); leak != "" && !c.Expect.Quotes && !strings.Contains(whole.Content, leak) {
				t.Fatalf("%s: %q leaks from %q", c.ID, leak, prefix)
			}
			if c.Kind == "quoted" && len(whole.Calls) == 0 || len(got.Calls) == 0 {
				continue // until its quotation closes, a quoted call is a call
			}
			if len(got.Calls) > len(whole.Calls) || !reflect.DeepEqual(got.Calls, whole.Calls[:len(got.Calls)]) {
				t.Errorf("%s: %q gives the calls %+q", c.ID, prefix, got.Calls)
				break
			}
		}
	}
}
