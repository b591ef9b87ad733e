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

	gpt2Pattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	eachDigit   = `\p{N}`
	// then separates the patterns of splits that run one after another.
	then = " then "
)

func casedWords(upper, lower, suffix string) string {
	return wordLead + upper + `*` + lower + `+` + suffix + `|` + wordLead + upper + `+` + lower + `*` + suffix
}

// splitters has the patterns of tokenizer.json that a scanner exists for.
var splitters = map[string]splitter{
	gpt2Pattern:                    splitGPT2,
	eachDigit + then + gpt2Pattern: splitSmolLM,

	contractions + `|` + wordLead + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces:        splitCL100K,
	contractions + `|` + wordLead + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces:             splitQwen2,
	contractions + `|` + wordLead + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaces: splitQwen35,
	contractions + `|` + wordLead + `\p{L}+|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+` + spaces:             splitSeed,

	casedWords(upperSet, lowerSet, contractions+`?`) + `|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces: splitO200K,

	casedWords(upperSet, lowerSet, "") + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaces: splitTekken,

	`[\p{Han}]+|` + casedWords(upperNotHan, lowerNotHan, contractions+`?`) + `|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaces: splitKimi,

	`\p{N}{1,3}` + then + "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+" + then +
		"[!\"#$%&'()*+,\\-./:;<=>?@\\[\\\\\\]^_`{|}~][A-Za-z]+|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+" +
		"| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+": splitDeepSeek,
}

// ggufSchemes has llama.cpp's names for byte-level vocabularies. A GGUF records no normalizer and
// llama.cpp applies none, but the models learned from normalized text, so these follow tokenizer.json.
var ggufSchemes = map[string]scheme{
	"gpt-2":            {split: splitGPT2},
	"smollm":           {split: splitSmolLM},
	"starcoder":        {split: splitSmolLM},
	"refact":           {split: splitSmolLM},
	"llama3":           {split: splitCL100K, ignoreMerges: true},
	"llama-v3":         {split: splitCL100K, ignoreMerges: true},
	"llama-bpe":        {split: splitCL100K, ignoreMerges: true},
	"smaug-bpe":        {split: splitCL100K, ignoreMerges: true},
	"glm4":             {split: splitCL100K, ignoreMerges: true},
	"glm5":             {split: splitCL100K, ignoreMerges: true},
	"chatglm-bpe":      {split: splitCL100K, ignoreMerges: true},
	"dbrx":             {split: splitCL100K},
	"qwen2":            {split: splitQwen2, normalize: nfc},
	"deepseek-r1-qwen": {split: splitQwen2, normalize: nfc},
	"qwen35":           {split: splitQwen35, normalize: nfc},
	"seed-coder":       {split: splitSeed, normalize: nfc},
	"gpt-4o":           {split: splitO200K, ignoreMerges: true},
	"llama4":           {split: splitO200K, ignoreMerges: true},
	"minimax-m2":       {split: splitO200K, normalize: nfc},
	"tekken":           {split: splitTekken, ignoreMerges: true},
	"pixtral":          {split: splitTekken, ignoreMerges: true},
	"kimi-k2":          {split: splitKimi, ignoreMerges: true},
	"deepseek-v3":      {split: splitDeepSeek},
	"joyai-llm":        {split: splitDeepSeek},
}
