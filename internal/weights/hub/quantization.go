package hub

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"gasket/internal/weights/gguf"
)

// usualQuantizations are tried in order when none is named. The first is llama.cpp's own default.
var usualQuantizations = []string{"Q4_K_M", "MXFP4", "Q8_0"}

// companion matches GGUF files that are not the model: its vision part, a quantizer's statistics, or a draft model.
// A draft's tag is in lower case, as llama.cpp has it: m-MTP-Q8_0.gguf is a whole model that kept its MTP layers.
var companion = regexp.MustCompile(`(?i:(^|[._-])mmproj|(^|\.)imatrix)|(^|[._-])(mtp|eagle3|dflash|dspark)-`)

// pickGGUF chooses one model among the names, and returns all its parts.
func (id ID) pickGGUF(names []string) ([]string, error) {
	var models, companions []string
	for _, name := range names {
		if !gguf.HasExtension(name) {
			continue
		}
		if first := gguf.Parts(name)[0]; first == id.Quantization || !companion.MatchString(path.Base(name)) {
			models = append(models, first)
		} else {
			companions = append(companions, name)
		}
	}
	if len(models) == 0 && len(companions) > 0 {
		return nil, fmt.Errorf("its GGUF files are named as drafts or other companions of a model: if one of %q is a model, name it (for a Hub id, as org/repo:FILE)", companions)
	}
	slices.Sort(models)
	models = slices.Compact(models)
	if len(models) == 0 {
		return nil, errors.New("it has no GGUF file, which llama-server needs: name a GGUF of this model, or run it in vLLM or SGLang and pass --engine")
	}

	chosen := id.narrow(models)
	switch {
	case len(chosen) == 0:
		return nil, fmt.Errorf("it has no %s GGUF, only %q", id.Quantization, models)
	case len(chosen) > 1:
		return nil, fmt.Errorf("it has several GGUF files: name one (for a Hub id, as org/repo:QUANT or org/repo:FILE) of %q", chosen)
	}
	parts := gguf.Parts(chosen[0])
	for _, part := range parts {
		if !slices.Contains(names, part) {
			return nil, fmt.Errorf("the part %q of its GGUF is missing", part)
		}
	}
	return parts, nil
}

func (id ID) narrow(models []string) []string {
	if id.Quantization != "" {
		return withQuantization(models, id.Quantization)
	}
	for _, quantization := range usualQuantizations {
		if found := withQuantization(models, quantization); len(found) > 0 {
			return found
		}
	}
	return models
}

// withQuantization matches a whole name or its last words: Q4_K is not Q4_K_M, nor F16 BF16.
func withQuantization(models []string, quantization string) []string {
	word := regexp.QuoteMeta(strings.TrimSuffix(quantization, ".gguf"))
	for _, pattern := range []string{`^%s\.gguf$`, `(^|[/._-])%s([/.-]|$)`} {
		matcher := regexp.MustCompile("(?i)" + fmt.Sprintf(pattern, word))
		if found := slices.DeleteFunc(slices.Clone(models), func(name string) bool { return !matcher.MatchString(name) }); len(found) > 0 {
			return found
		}
	}
	return nil
}
