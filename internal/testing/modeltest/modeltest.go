// Package modeltest provides a model of every dialect for tests: a small one that needs no files,
// and one with the installed tokenizer and template.
package modeltest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/dialect"
	"gasket/internal/format/bundle"
	"gasket/internal/format/spec"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
	"gasket/internal/weights/checkpoint"
)

// ContextLength is that of every model here.
const ContextLength = 131072

// Small returns a model with tokenizertest.Small's vocabulary, the family's real control tokens, and a template
// that opens and switches reasoning as the family's does.
func Small(tb testing.TB, dialectName string) *bundle.Model {
	tb.Helper()
	return New(tb, SmallParts(tb, dialectName))
}

// Real returns a model with the family's installed tokenizer and template. See testenv.Path for when they
// are missing. No package has Seed-OSS's vocabulary, so that family gets the small one.
func Real(tb testing.TB, dialectName string) *bundle.Model {
	tb.Helper()
	return New(tb, RealParts(tb, dialectName))
}

// New makes a model of parts that a test has changed.
func New(tb testing.TB, parts bundle.Parts) *bundle.Model {
	tb.Helper()
	m, err := bundle.New(parts)
	check(tb, err)
	return m
}

// SmallParts returns what Small is made of.
func SmallParts(tb testing.TB, dialectName string) bundle.Parts {
	tb.Helper()
	d, f := lookUp(tb, dialectName)
	return bundle.Parts{
		Tokenizer: tokenizertest.Small(f.allControls(d)...),
		Checkpoint: checkpoint.Checkpoint{
			Architectures: []string{f.architecture}, ContextLength: ContextLength,
			Template: f.smallTemplate(d), SpecialTokens: f.specialTokens(d),
		},
		Options: bundle.Options{Dialect: (*dialect.Dialect)(d.Handle()), CacheBytes: 16 << 20},
	}
}

// RealParts returns what Real is made of.
func RealParts(tb testing.TB, dialectName string) bundle.Parts {
	tb.Helper()
	_, f := lookUp(tb, dialectName)
	parts := SmallParts(tb, dialectName)
	if f.vocabulary != "" {
		parts.Tokenizer = tokenizertest.Real(tb, f.vocabulary)
	}
	if f.template != "" {
		parts.Checkpoint.Template = string(readInstalled(tb, "templates/"+f.template+".jinja"))
	}
	return parts
}

// HasOwnFiles reports whether the family's real checkpoints are described here. Any other gets one made up from its file.
func HasOwnFiles(dialectName string) bool { return families[dialectName].architecture != "" }

// SmallFolder writes Small as a model folder, in which its dialect is detected, and returns the path.
func SmallFolder(tb testing.TB, dialectName string) string {
	tb.Helper()
	d, f := lookUp(tb, dialectName)
	return writeFolder(tb, SmallParts(tb, dialectName).Checkpoint, tokenizertest.SmallJSON(f.allControls(d)...))
}

// RealFolder is to Real what SmallFolder is to Small.
func RealFolder(tb testing.TB, dialectName string) string {
	tb.Helper()
	d, f := lookUp(tb, dialectName)
	vocabulary := tokenizertest.SmallJSON(f.allControls(d)...)
	if f.vocabulary != "" {
		vocabulary = readInstalled(tb, "tokenizers/"+f.vocabulary+"/tokenizer.json")
	}
	return writeFolder(tb, RealParts(tb, dialectName).Checkpoint, vocabulary)
}

// TemplateFolder writes a model of no known family. It has the small vocabulary with these control tokens, of which the first ends a turn.
func TemplateFolder(tb testing.TB, template string, controls ...string) string {
	tb.Helper()
	c := checkpoint.Checkpoint{ContextLength: ContextLength, Template: template, SpecialTokens: map[string]string{"eos_token": controls[0]}}
	return writeFolder(tb, c, tokenizertest.SmallJSON(controls...))
}

func writeFolder(tb testing.TB, c checkpoint.Checkpoint, vocabulary []byte) string {
	tb.Helper()
	config, err := json.Marshal(struct {
		Architectures []string `json:"architectures"`
		Positions     int      `json:"max_position_embeddings"`
	}{c.Architectures, c.ContextLength})
	check(tb, err)
	specialTokens, err := json.Marshal(c.SpecialTokens)
	check(tb, err)
	dir := tb.TempDir()
	for name, data := range map[string][]byte{
		"config.json": config, "tokenizer.json": vocabulary, "tokenizer_config.json": specialTokens, "chat_template.jinja": []byte(c.Template),
	} {
		if len(data) > 0 {
			check(tb, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		}
	}
	return dir
}

func lookUp(tb testing.TB, dialectName string) (*spec.Dialect, *family) {
	tb.Helper()
	d, err := spec.Named(dialectName)
	check(tb, err)
	f, known := families[dialectName]
	if !known {
		f = familyOf(d)
	}
	return d, &f
}

func (f *family) allControls(d *spec.Dialect) []string {
	return slices.Concat(d.StopTokens, strings.Fields(f.controls))
}

func (f *family) specialTokens(d *spec.Dialect) map[string]string {
	tokens := map[string]string{"eos_token": "<|im_end|>"}
	if len(d.StopTokens) > 0 {
		tokens["eos_token"] = d.StopTokens[0]
	}
	if slices.Contains(f.allControls(d), "<bos>") {
		tokens["bos_token"] = "<bos>"
	}
	return tokens
}

func readInstalled(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(testenv.Path(tb, name))
	check(tb, err)
	return data
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
