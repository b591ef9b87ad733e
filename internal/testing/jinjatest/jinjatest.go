// Package jinjatest renders templates with Python's Jinja, for tests to compare with.
package jinjatest

import (
	"bytes"
	_ "embed"
	"os/exec"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/testing/testenv"
)

//go:embed oracle.py
var oracle string

// Job is one render, of Source or of the file at Path.
type Job struct {
	Source string `json:"source,omitzero"`
	Path   string `json:"path,omitzero"`
	// Request is a Chat Completions body, and Variables an object of further variables.
	Request   jsontext.Value `json:"request,omitzero"`
	Variables jsontext.Value `json:"variables,omitzero"`
	// TypeScript is the path of the encoder of Kimi's tools.
	TypeScript string `json:"typescript,omitzero"`
	// Tokenizer is the path of a tokenizer.json, to get IDs.
	Tokenizer string `json:"tokenizer,omitzero"`
	// Repeat is the number of renders that Seconds is the mean of.
	Repeat int `json:"repeat,omitzero"`
}

// Result has Error set if Python refused the Job.
type Result struct {
	Text    string  `json:"text"`
	Error   string  `json:"error"`
	IDs     []int32 `json:"ids"`
	Seconds float64 `json:"seconds"`
}

// Render runs all the jobs in one process.
func Render(tb testing.TB, jobs []Job) []Result {
	tb.Helper()
	var input, stderr bytes.Buffer
	for _, job := range jobs {
		if err := json.MarshalWrite(&input, job, jsontext.AllowDuplicateNames(true)); err != nil {
			tb.Fatal(err)
		}
		input.WriteByte('\n')
	}
	python := exec.CommandContext(tb.Context(), testenv.Python(tb), "-c", oracle)
	python.Stdin, python.Stderr = &input, &stderr
	output, err := python.Output()
	if err != nil {
		tb.Fatalf("Python: %v\n%s", err, &stderr)
	}
	results, decoder := make([]Result, len(jobs)), jsontext.NewDecoder(bytes.NewBuffer(output))
	for i := range results {
		if err := json.UnmarshalDecode(decoder, &results[i]); err != nil {
			tb.Fatal(err)
		}
	}
	return results
}

// Difference shows where two texts part, or returns "" if they are equal.
func Difference(got, want string) string {
	at := 0
	for at < len(got) && at < len(want) && got[at] == want[at] {
		at++
	}
	if got == want {
		return ""
	}
	around := func(s string) string {
		quoted, _ := jsontext.AppendQuote(nil, s[max(at-80, 0):min(at+80, len(s))]) // A cut character is replaced.
		return string(quoted)
	}
	return "\n got " + around(got) + "\nwant " + around(want)
}
