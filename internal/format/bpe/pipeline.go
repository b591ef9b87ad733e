package bpe

import (
	"fmt"
	"slices"
	"strings"
)

// tokenizerFile is what matters of tokenizer.json.
type tokenizerFile struct {
	AddedTokens []struct {
		ID         int32  `json:"id"`
		Content    string `json:"content"`
		Special    bool   `json:"special"`
		Normalized bool   `json:"normalized"`
		SingleWord bool   `json:"single_word"`
		LStrip     bool   `json:"lstrip"`
		RStrip     bool   `json:"rstrip"`
	} `json:"added_tokens"`
	Normalizer   *step      `json:"normalizer"`
	PreTokenizer *step      `json:"pre_tokenizer"`
	Model        *modelFile `json:"model"`
}

type modelOptions struct {
	Type         string  `json:"type"`
	Dropout      float64 `json:"dropout"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
}

// step is a normalizer or a pre-tokenizer, or a sequence of them.
type step struct {
	Type             string                         `json:"type"`
	Normalizers      []step                         `json:"normalizers"`
	PreTokenizers    []step                         `json:"pretokenizers"`
	Pattern          struct{ Regex, String string } `json:"pattern"`
	Content          string                         `json:"content"`
	Behavior         string                         `json:"behavior"`
	Invert           bool                           `json:"invert"`
	IndividualDigits bool                           `json:"individual_digits"`
	AddPrefixSpace   bool                           `json:"add_prefix_space"`
	UseRegex         *bool                          `json:"use_regex"`
}

func (s *step) flatten() []step {
	switch {
	case s == nil:
		return nil
	case s.Type != "Sequence":
		return []step{*s}
	}
	var steps []step
	for _, inner := range slices.Concat(s.Normalizers, s.PreTokenizers) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

func (f *tokenizerFile) scheme() (scheme, error) {
	model := f.Model.modelOptions
	normalizers, preTokenizers := f.Normalizer.flatten(), f.PreTokenizer.flatten()
	switch {
	case model.Type != "BPE" && (model.Type != "" || len(f.Model.builder.merges) == 0): // old files name no type
		return scheme{}, fmt.Errorf("%w: model type %q", ErrUnsupported, model.Type)
	case model.Dropout != 0 || model.Prefix != "" || model.Suffix != "":
		return scheme{}, fmt.Errorf("%w: BPE with dropout, a subword prefix or a word suffix", ErrUnsupported)
	case model.ByteFallback && !slices.ContainsFunc(preTokenizers, func(s step) bool { return s.Type == "ByteLevel" }):
		if model.IgnoreMerges || !onlyMarksSpaces(normalizers, preTokenizers) {
			return scheme{}, fmt.Errorf("%w: byte fallback with other rules than Gemma's", ErrUnsupported)
		}
		return scheme{byteFallback: true}, nil
	}
	result := scheme{ignoreMerges: model.IgnoreMerges}
	for _, normalizer := range normalizers {
		if normalizer.Type != "NFC" {
			return scheme{}, fmt.Errorf("%w: normalizer %q", ErrUnsupported, normalizer.Type)
		}
		result.normalize = nfc
	}
	var err error
	result.split, err = byteLevelSplitter(preTokenizers)
	return result, err
}

// onlyMarksSpaces allows a split at spaces, which finds none once they are replaced.
func onlyMarksSpaces(normalizers, preTokenizers []step) bool {
	return len(normalizers) == 1 &&
		normalizers[0].Type == "Replace" && normalizers[0].Pattern.String == " " && normalizers[0].Content == spaceMark &&
		!slices.ContainsFunc(preTokenizers, func(s step) bool { return s.Type != "Split" || s.Pattern.String != " " || s.Invert })
}

func byteLevelSplitter(steps []step) (splitter, error) {
	if len(steps) == 0 || steps[len(steps)-1].Type != "ByteLevel" {
		return nil, fmt.Errorf("%w: BPE that is neither byte-level nor has byte fallback", ErrUnsupported)
	}
	var patterns []string
	for i, s := range steps {
		switch {
		case s.Type == "Split" && s.Behavior == "Isolated",
			// Keeping only the matches is the same thing, as each pattern that stands alone matches all text.
			s.Type == "Split" && s.Behavior == "Removed" && s.Invert && len(steps) == 2:
			patterns = append(patterns, s.Pattern.Regex)
		case s.Type == "Digits" && s.IndividualDigits:
			patterns = append(patterns, eachDigit)
		case s.Type == "ByteLevel" && !s.AddPrefixSpace && i == len(steps)-1:
			if s.UseRegex == nil || *s.UseRegex {
				patterns = append(patterns, gpt2Pattern)
			}
		default:
			return nil, fmt.Errorf("%w: pre-tokenizer %q with these settings", ErrUnsupported, s.Type)
		}
	}
	return splitterFor(strings.Join(patterns, then))
}

func splitterFor(pattern string) (splitter, error) {
	if split, ok := splitters[pattern]; ok {
		return split, nil
	}
	return nil, fmt.Errorf("%w: split pattern %#.400q", ErrUnsupported, pattern)
}

func (f *tokenizerFile) addedTokens(s scheme) ([]AddedToken, error) {
	added := make([]AddedToken, len(f.AddedTokens))
	for i, token := range f.AddedTokens {
		if token.SingleWord || token.LStrip || token.RStrip {
			return nil, fmt.Errorf("%w: added token %.40q sets single_word, lstrip or rstrip", ErrUnsupported, token.Content)
		}
		// Added tokens are found before normalizing, which must therefore make no difference to them.
		changes := s.byteFallback && strings.ContainsAny(token.Content, " "+spaceMark) ||
			s.normalize != nil && s.normalize(token.Content) != token.Content
		if token.Normalized && changes {
			return nil, fmt.Errorf("%w: added token %.40q depends on the normalizer", ErrUnsupported, token.Content)
		}
		added[i] = AddedToken{ID: token.ID, Text: token.Content, Special: token.Special}
	}
	return added, nil
}
