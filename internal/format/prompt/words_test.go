package prompt_test

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"gasket/chat"
	"gasket/internal/format/spec"
)

var repository = os.DirFS("../../..")

func readRepository(t *testing.T, path string) string {
	t.Helper()
	data, err := fs.ReadFile(repository, path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// listedWords returns the phrases in the first column of the manual's table.
func listedWords(t *testing.T) (phrases []string) {
	t.Helper()
	_, table, _ := strings.Cut(readRepository(t, "docs/prompts.md"), "| Words |")
	for _, cell := range regexp.MustCompile(`(?m)^\| [^|]*`).FindAllString(table, -1) {
		for _, match := range regexp.MustCompile("`([^`]*)`").FindAllStringSubmatch(cell, -1) {
			phrases = append(phrases, strings.Split(match[1], "…")...)
		}
	}
	return phrases
}

func TestEachListedPhraseIsInTheProduct(t *testing.T) {
	var source strings.Builder
	for _, folder := range []string{"chat", "internal/format", "internal/gateway"} {
		err := fs.WalkDir(repository, folder, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".yaml") || strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				source.WriteString(readRepository(t, path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, phrase := range listedWords(t) {
		if !strings.Contains(source.String(), phrase) {
			t.Errorf("gasket no longer writes %q", phrase)
		}
	}
}

// The request has no words of its own, so each must come from the template, the dialect's markup or the list.
func TestEachAddedWordIsListed(t *testing.T) {
	odd := chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "1", Name: "1", Arguments: "[2]"}}}
	req := &chat.Request{
		Messages: []chat.Message{result("3", "4"), system("5"), odd, result("1", "6"), result("7", "8"), system("9"), assistant("0"), result("3", "4")},
		Tools:    []chat.Tool{{Name: "1", Parameters: []byte(`{"type": "object", "properties": {"2": {"$ref": "#"}, "3": {"enum": [4]}}}`)}},
	}
	const keywords = "type object properties ref enum number function name description parameters tools"
	words, listed := regexp.MustCompile(`[a-z]+`), strings.Join(listedWords(t), " ")
	eachRelease(t, append([]release{{template: "smollm2", family: "plain"}}, everyRelease...), func(t *testing.T, r release) {
		d, req := r.dialect(t), *req
		if !d.HasCalls() {
			req.Tools = nil
		}
		known := map[string]bool{}
		vendors := strings.ReplaceAll(r.source(t), `\n`, " n ") + " bos eos system user assistant"
		if d.Prompt.TypeScriptTools != "" {
			vendors += " functions namespace interface any"
		}
		for _, word := range words.FindAllString(strings.ToLower(fmt.Sprintln(vendors, d.Write(odd), spec.Fill(d.Prompt.CallID, "", 0), keywords, listed)), -1) {
			known[word] = true
		}
		for _, word := range words.FindAllString(strings.ToLower(r.render(t, &req).String), -1) {
			if !known[word] {
				t.Errorf("%q is not listed", word)
			}
		}
	})
}
