// Package parsertest holds raw model outputs with the results that a client must get.
// The expected values are model-labelled.
package parsertest

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/gateway/capture"
)

//go:embed cases/*.jsonl
var files embed.FS

// Case is a raw output and its right result.
type Case struct {
	capture.Line
	// Kind is the family of its fault, or "clean".
	Kind   string `json:"kind"`
	Expect Expect `json:"expect"`
}

// Expect describes the right result.
type Expect struct {
	Calls []struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"calls"`
	Finish chat.Finish `json:"finish"`
	// Content and Reasoning are compared without their edge whitespace.
	Content   *string `json:"content"`
	Reasoning *string `json:"reasoning"`
	// Keeps must be in the content or the reasoning, and Drops in neither.
	Keeps []string `json:"keeps"`
	Drops []string `json:"drops"`
	// Quotes is set where markers rightly stay in the result.
	Quotes bool `json:"quotes"`
}

// Cases returns the cases of every dialect.
func Cases(tb testing.TB) []Case {
	tb.Helper()
	paths, err := fs.Glob(files, "cases/*.jsonl")
	if err != nil {
		tb.Fatal(err)
	}
	var cases []Case
	for _, path := range paths {
		data, err := files.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c Case
			if err := json.Unmarshal(line, &c); err != nil {
				tb.Fatalf("%s: %v", path, err)
			}
			cases = append(cases, c)
		}
	}
	return cases
}

// Options returns the settings under which the output is parsed.
func (c *Case) Options(d *spec.Dialect) parse.Options {
	o := c.Line.Options()
	return parse.Options{Dialect: d, Tools: o.Tools, NoCalls: o.NoCalls, Start: o.Start, OpenCode: o.OpenCode, EarlierCalls: o.EarlierCalls}
}

// Check returns an error that says how got differs from the right result.
func (c *Case) Check(got parse.Result) error {
	want := &c.Expect
	if leak := Leak(c.Dialect, got); leak != "" && !want.Quotes {
		return fmt.Errorf("%q leaks into %+v", leak, got)
	}
	if len(got.Calls) != len(want.Calls) {
		return fmt.Errorf("got %d calls, want %d: %+v", len(got.Calls), len(want.Calls), got)
	}
	for i, call := range want.Calls {
		if got.Calls[i].Name != call.Name || Compact(got.Calls[i].Arguments) != Compact(string(call.Arguments)) {
			return fmt.Errorf("call %d is %+v, want %s %s", i, got.Calls[i], call.Name, call.Arguments)
		}
	}
	if got.Finish != want.Finish {
		return fmt.Errorf("finish is %s, want %s", got.Finish, want.Finish)
	}
	return c.checkWords(got)
}

func (c *Case) checkWords(got parse.Result) error {
	differs := func(text string, want *string) bool {
		return want != nil && strings.TrimSpace(text) != strings.TrimSpace(*want)
	}
	if differs(got.Content, c.Expect.Content) || differs(got.Reasoning, c.Expect.Reasoning) {
		return fmt.Errorf("wrong words: content %q, reasoning %q", got.Content, got.Reasoning)
	}
	all := got.Reasoning + "\x00" + got.Content
	for _, words := range c.Expect.Keeps {
		if n := strings.Count(all, words); n == 0 || n > strings.Count(c.Output, words) {
			return fmt.Errorf("%q comes %d times in %q", words, n, all)
		}
	}
	for _, words := range c.Expect.Drops {
		if strings.Contains(all, words) {
			return fmt.Errorf("%q was not dropped from %q", words, all)
		}
	}
	return nil
}

// Compact spells JSON one way, with its digits and its order of keys. Anything else comes back marked.
func Compact(text string) string {
	value := jsontext.Value(text)
	if err := value.Format(); err != nil {
		return "not JSON: " + text
	}
	return string(value)
}

// Leak returns markup that stands in the result's content or reasoning.
func Leak(dialect string, got parse.Result) string {
	return Markup(dialect).FindString(got.Content + "\n" + got.Reasoning)
}

// Markup matches a dialect's markers. It is written apart from the families' files, so that it can check them.
// A family that has no pattern here gets Markers.
func Markup(dialect string) *regexp.Regexp { return cmp.Or(markup[dialect], Markers) }

//go:embed shapes/*.yaml
var shapes embed.FS

// Shapes returns made-up dialects, for the frames and bodies that the built-in ones lack.
func Shapes() (all []*spec.Dialect) {
	paths, _ := fs.Glob(shapes, "shapes/*")
	for _, path := range paths {
		source, _ := shapes.ReadFile(path)
		d, err := spec.Load(source)
		if err != nil {
			panic(path + ": " + err.Error())
		}
		all = append(all, d)
	}
	return all
}

// Markers matches the whole tags of any family's calls and reasoning.
var Markers = func() *regexp.Regexp {
	var patterns []string
	for _, d := range spec.All() {
		for _, m := range d.OwnMarkers() {
			if pattern := regexp.QuoteMeta(m.Text); m.Text != m.Pattern {
				patterns = append(patterns, regexp.MustCompile(`\\\{\w+\\\}`).ReplaceAllString(regexp.QuoteMeta(m.Pattern), `[^<>]*`))
			} else if m.Role != spec.Noise || m.Text == d.Calls.Quote {
				patterns = append(patterns, pattern)
			}
		}
	}
	return regexp.MustCompile(strings.Join(patterns, "|"))
}()

var markup = func() map[string]*regexp.Regexp {
	const (
		think    = `</?think>`
		function = `</?tool_call|</?function[=>]|</?parameter[=>]`
		piped    = `<\|[a-z_0-9]{3,}`
		invoke   = `</?(invoke|parameter)[ >]`
	)
	either := func(patterns ...string) *regexp.Regexp { return regexp.MustCompile(strings.Join(patterns, "|")) }
	dsml := either(`｜DSML｜`, `<｜[^>]*｜>`, invoke, think)
	return map[string]*regexp.Regexp{
		"harmony":      either(piped, `assistant(final|analysis|commentary)`),
		"deepseek_v32": dsml, "deepseek_v4": dsml, "deepseek_v41": dsml,
		"hermes":      either(`</?tool_call`, think, piped),
		"qwen3_xml":   either(function, think, piped),
		"nemotron_v3": either(function, think, piped),
		"seed_oss":    either(`</?seed:`, function),
		"glm47":       either(`</?tool_call|</?arg_(key|value)`, think, piped),
		"kimi_k2":     either(piped, think),
		"minimax_m2":  either(`</?minimax:`, invoke, `\[e~\[`, think),
		"gemma4":      either(piped, `<\|"\|>`, `<[a-z_]+\|>`),
		"inkling":     either(piped),
	}
}()
