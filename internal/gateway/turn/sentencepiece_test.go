package turn

import (
	"os"
	"strings"
	"testing"

	"gasket/internal/format/bpe"
	"gasket/internal/gateway/engine"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/modeltest"
	"gasket/internal/testing/tokenizertest"
)

// The vocabulary puts a space after each control token of a prompt, and spells the message's characters byte by byte.
func TestASentencePieceVocabularyChangesNoReply(t *testing.T) {
	model, err := os.ReadFile(tokenizertest.Folder(t, "mistral_v1") + "/tokenizer.model")
	if err != nil {
		t.Fatal(err)
	}
	files, parts := bpe.SentencePiece{Model: model, Legacy: true}, modeltest.SmallParts(t, "hermes")
	for i, control := range parts.Tokenizer.Controls() {
		files.Added = append(files.Added, bpe.AddedToken{ID: int32(32000 + i), Text: control.Text, RStrip: true})
	}
	if parts.Tokenizer, err = bpe.FromSentencePiece(files); err != nil {
		t.Fatal(err)
	}
	for _, kind := range []engine.Kind{engine.VLLM, engine.SGLang, engine.LlamaCpp} {
		r := rigOf(t, modeltest.New(t, parts), kind)
		good := r.goodOutput(t)
		check := func(got outcome, reasoning string, legs int) {
			t.Helper()
			if got.Reasoning != reasoning || got.Content != noteMessage.Content || len(got.Calls) != 2 || len(r.report.Legs) != legs ||
				!strings.Contains(got.Calls[0].Arguments, "潮.md") {
				t.Errorf("%v: got %+v in %d legs", kind, got.Result, len(r.report.Legs))
			}
		}
		check(r.fold(t, noteRequest, modelOf([]string{good}, 1, nil)), noteMessage.Reasoning, 1)
		check(r.fold(t, noteRequest, modelOf([]string{strings.Replace(good, "save_note", "oops then", 1), good}, 1, nil)), noteMessage.Reasoning, 2)

		// A spent budget makes gasket close the reasoning with tokens of its own.
		r.config.ReasoningBudget = 3
		_, answer, _ := strings.Cut(good, "</think>\n\n")
		outputs := []string{good, answer}
		got := r.fold(t, noteRequest, func(enginetest.Request) (next enginetest.Output) {
			next.Text, outputs = outputs[0], outputs[1:]
			return next
		})
		check(got, "Is"+handOverSentence, 2)
	}
}
