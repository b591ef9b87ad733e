package bpe

import (
	"cmp"
	"fmt"
	"regexp"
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
	AddPrefixSpace   *bool                          `json:"add_prefix_space"`
	UseRegex         *bool                          `json:"use_regex"`
	Prepend          string                         `json:"prepend"`
	Replacement      string                         `json:"replacement"`
	PrependScheme    string                         `json:"prepend_scheme"`
	Split            *bool                          `json:"split"`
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
		if model.IgnoreMerges {
			return scheme{}, fmt.Errorf("%w: byte fallback with ignore_merges", ErrUnsupported)
		}
		return fallbackScheme(normalizers, preTokenizers)
	}
	result := scheme{ignoreMerges: model.IgnoreMerges}
	for _, normalizer := range normalizers {
		if normalizer.Type != "NFC" {
			return scheme{}, fmt.Errorf("%w: normalizer %q", ErrUnsupported, normalizer.Type)
		}
		result.normalize = nfc
	}
	stages, err := byteLevelStages(preTokenizers)
	if err == nil {
		err = result.setStages(stages)
	}
	return result, err
}

func isSet(option *bool, byDefault bool) bool {
	if option == nil {
		return byDefault
	}
	return *option
}

// fallbackScheme reads the two ways to write SentencePiece's rules: as normalizers, or as Metaspace.
func fallbackScheme(normalizers, preTokenizers []step) (scheme, error) {
	result, marked := scheme{byteFallback: true}, false
	for _, s := range normalizers {
		switch {
		case s.Type == "Prepend" && s.Prepend == spaceMark && !result.prefix.each:
			result.prefix.each = true
		case s.Type == "Replace" && s.Pattern.String == " " && s.Content == spaceMark:
			marked = true
		default:
			return scheme{}, fmt.Errorf("%w: byte fallback with the normalizer %q", ErrUnsupported, s.Type)
		}
	}
	for _, s := range preTokenizers {
		switch {
		case s.Type == "Split" && s.Pattern.String == " " && !s.Invert && marked: // no space is left to find
		case s.Type == "Metaspace" && s.Replacement == spaceMark && len(preTokenizers) == 1:
			marked, result.spacesSplit = true, isSet(s.Split, true)
			if !result.prefix.each && s.PrependScheme != "never" && isSet(s.AddPrefixSpace, true) {
				result.prefix = prefixSpace{first: s.PrependScheme == "first", each: s.PrependScheme != "first", unlessThere: true}
			}
		default:
			return scheme{}, fmt.Errorf("%w: byte fallback with the pre-tokenizer %q", ErrUnsupported, s.Type)
		}
	}
	if !marked {
		return scheme{}, fmt.Errorf("%w: byte fallback that does not write a space as %s", ErrUnsupported, spaceMark)
	}
	return result, nil
}

func byteLevelStages(steps []step) ([]stage, error) {
	byteLevel := slices.IndexFunc(steps, func(s step) bool { return s.Type == "ByteLevel" })
	if byteLevel < 0 {
		return nil, fmt.Errorf("%w: BPE that is neither byte-level nor has byte fallback", ErrUnsupported)
	}
	var stages []stage
	for i, s := range steps {
		next := stage{behavior: cmp.Or(s.Behavior, isolated), invert: s.Invert, spelled: i > byteLevel}
		switch {
		case s.Type == "Split":
			next.pattern = cmp.Or(s.Pattern.Regex, regexp.QuoteMeta(s.Pattern.String))
		case s.Type == "Digits" && s.IndividualDigits:
			next.pattern = eachDigit
		case s.Type == "Digits":
			next.pattern = eachDigit + `+`
		case s.Type == "Punctuation":
			next.pattern = eachPunctuation
		case i != byteLevel || isSet(s.AddPrefixSpace, false):
			return nil, fmt.Errorf("%w: pre-tokenizer %q with these settings", ErrUnsupported, s.Type)
		case isSet(s.UseRegex, true):
			next.pattern = gpt2Pattern
		default:
			continue
		}
		stages = append(stages, next)
	}
	return stages, nil
}

func (f *tokenizerFile) addedTokens(s scheme) ([]AddedToken, error) {
	added := make([]AddedToken, len(f.AddedTokens))
	for i, token := range f.AddedTokens {
		if token.SingleWord {
			return nil, fmt.Errorf("%w: added token %.40q sets single_word", ErrUnsupported, token.Content)
		}
		// Added tokens are found before normalizing, which must therefore make no difference to them.
		changes := s.byteFallback && strings.ContainsAny(token.Content, " "+spaceMark) && f.Normalizer != nil ||
			s.prefix.each && !s.prefix.unlessThere ||
			s.normalize != nil && s.normalize(token.Content) != token.Content
		if token.Normalized && changes {
			return nil, fmt.Errorf("%w: added token %.40q depends on the normalizer", ErrUnsupported, token.Content)
		}
		added[i] = AddedToken{ID: token.ID, Text: token.Content, Special: token.Special, LStrip: token.LStrip, RStrip: token.RStrip}
	}
	return added, nil
}
