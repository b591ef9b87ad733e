package bpe

// The splitters, named for the vocabulary that introduced each.
var (
	splitGPT2   = (&gpt2Splitter{}).split
	splitSmolLM = (&gpt2Splitter{alone: number}).split
	splitCL100K = (&wordSplitter{letters: letter, digits: 3, tail: newline}).split
	splitQwen2  = (&wordSplitter{letters: letter, digits: 1, tail: newline}).split
	splitQwen35 = (&wordSplitter{letters: letter | mark, digits: 1, tail: newline}).split
	splitSeed   = (&wordSplitter{letters: letter, digits: 1}).split
	splitO200K  = (&caseSplitter{contractions: true, digits: 3, slashes: true}).split
	splitTekken = (&caseSplitter{digits: 1, slashes: true}).split
	splitKimi   = (&caseSplitter{contractions: true, digits: 3, apart: han}).split
)

// Parts of the vendors' patterns, exactly as their files spell them.
const (
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordLead     = `[^\r\n\p{L}\p{N}]?`
	upperSet     = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	lowerSet     = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	upperNotHan  = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	lowerNotHan  = `[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	spaces       = `|\s*[\r\n]+|\s+(?!\S)|\s+`

	gpt2Pattern     = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	eachDigit       = `\p{N}`
	threeDigits     = `\p{N}{1,3}`
	eachPunctuation = `[\p{P}!-/:-@\[-\x60{-~]`
	ideographs      = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
	deepSeekWords   = "[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+"
	deepSeekLast    = deepSeekWords + "[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+"

	cl100kPattern = contractions + `|` + wordLead + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces
	qwen2Pattern  = contractions + `|` + wordLead + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces

	// then separates the patterns of splits that run one after another.
	then = " then "
)

var o200kPattern = casedWords(upperSet, lowerSet, contractions+`?`) + `|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces

func casedWords(upper, lower, suffix string) string {
	return wordLead + upper + `*` + lower + `+` + suffix + `|` + wordLead + upper + `+` + lower + `*` + suffix
}

// splitters has the patterns of tokenizer.json that a scanner exists for.
var splitters = map[string]splitter{
	gpt2Pattern:                    splitGPT2,
	eachDigit + then + gpt2Pattern: splitSmolLM,

	cl100kPattern: splitCL100K,
	qwen2Pattern:  splitQwen2,

	contractions + `|` + wordLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaces: splitQwen35,
	contractions + `|` + wordLead + `\p{L}+|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+` + spaces:             splitSeed,

	o200kPattern: splitO200K,

	casedWords(upperSet, lowerSet, "") + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces: splitTekken,

	`[\p{Han}]+|` + casedWords(upperNotHan, lowerNotHan, contractions+`?`) + `|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces: splitKimi,

	threeDigits + then + ideographs + then + deepSeekLast: splitDeepSeek,
}
