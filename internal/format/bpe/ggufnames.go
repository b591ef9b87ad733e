package bpe

import (
	"fmt"
	"slices"
	"strings"
)

// ggufSchemes has llama.cpp's names for the pre-tokenizers of BPE vocabularies. A GGUF records no normalizer and
// llama.cpp applies none. Where a model is known to have learned from normalized text, these follow its tokenizer.json.
var ggufSchemes = []struct {
	names string
	scheme
}{
	{"gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat exaone4 a.x-4.0 mellum modern-bert roberta-bpe " +
		"jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code", scheme{split: splitGPT2}},
	{"smollm starcoder refact command-r codeshell exaone minerva-7b mellum2", scheme{split: splitSmolLM}},
	{"llama3 llama-v3 llama-bpe smaug-bpe glm4 glm5 chatglm-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano",
		scheme{split: splitCL100K, ignoreMerges: true}},
	{"dbrx", scheme{split: splitCL100K}},
	{"qwen2 deepseek-r1-qwen", scheme{split: splitQwen2, normalize: nfc}},
	{"stablelm2 megrez kormo f2llmv2 hunyuan solar-open grok-2 bailingmoe bailingmoe2 llada-moe", scheme{split: splitQwen2}},
	{"qwen35", scheme{split: splitQwen35, normalize: nfc}},
	{"seed-coder", scheme{split: splitSeed, normalize: nfc}},
	{"gpt-4o llama4 granite-embed-multi-97m", scheme{split: splitO200K, ignoreMerges: true}},
	{"kanana2 talkie", scheme{split: splitO200K}},
	{"minimax-m2", scheme{split: splitO200K, normalize: nfc}},
	{"tekken pixtral", scheme{split: splitTekken, ignoreMerges: true}},
	{"kimi-k2", scheme{split: splitKimi, ignoreMerges: true}},
	{"deepseek-v3 joyai-llm hunyuan-dense hy_v4", scheme{split: splitDeepSeek}},
	{"gemma4 sarvam-moe granite-embed-multi-311m", scheme{byteFallback: true}},

	{"default", scheme{stages: isolating(`[\p{P}$+<=>^~|]+`, gpt2Pattern, `\p{N}+`, `[0-9]{3}`)}},
	{"falcon", scheme{stages: isolating(`[\p{P}$+<=>^~|\x60]+`, gpt2Pattern, `[0-9]{3}`)}},
	{"bloom poro-chat gpt3-finnish", scheme{stages: isolating(bloomWords)}},
	{"viking", scheme{stages: isolating(bloomWords, eachDigit)}},
	{"chameleon", scheme{stages: isolating(
		`<sentinel:[0-9]+>`, `IMGIMG[A-I]{1,4}Z`, `[\t\n]|    |  `, eachDigit, eachPunctuation, gpt2Pattern)}},
	{"deepseek-coder", scheme{stages: isolating(`[\r\n]`, `\s?\p{L}+`, `\s?\p{P}+`, deepSeekScripts, eachDigit)}},
	{"deepseek-llm", scheme{stages: isolating(`[\r\n]`, deepSeekLetters, deepSeekPunctuation, `\s+\z`, deepSeekScripts, `\p{N}+`)}},
	{"spark2_5", scheme{stages: isolating(threeDigits, ideographs, deepSeekWords+`|[\r\n]|\s+(?!\S)|\s+`, eachDigit)}},
	{"superbpe", scheme{stages: isolating(`\p{N}+`, `(?=(?:[0-9]{3})+(?![0-9]))`)}},
	{"laguna", scheme{stages: isolating(`\n+`, qwen2Pattern)}},
	{"minicpm5", scheme{stages: isolating(threeDigits, cl100kPattern), ignoreMerges: true}},
	{"ufakzeka", scheme{stages: isolating(strings.TrimPrefix(qwen2Pattern, contractions+`|`))}},
	{"youtu", scheme{stages: isolating(youtuScripts, strings.Replace(o200kPattern, threeDigits, eachDigit, 1)), ignoreMerges: true}},
	{"tiny_aya cohere2moe", scheme{stages: append([]stage{thousands}, isolating(o200kPattern)...)}},
	{"afmoe", scheme{stages: append([]stage{thousands}, isolating(afmoeScripts, deepSeekLast)...)}},
	{"exaone-moe", scheme{stages: isolating(
		contractions + `|` + wordLead + `(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]?` + spaces)}},
	{"jais-2", scheme{stages: isolating(strings.TrimSuffix(cl100kPattern, `\s+(?!\S)|\s+`) +
		`(?:\s{512}|\s{256}|\s{128}|\s{64}|\s{32}|\s{16}|\s{8}|\s{4}|\s{1,2})(?!\S)|\s`)}},
}

// thousands ends a piece after each group of digits, counted from the right. It looks ahead only once in a number.
var thousands = stage{pattern: `\G(?<=\p{N})\p{N}{3}|\p{N}{1,3}(?=(?:\p{N}{3})*+(?!\p{N}))`, behavior: mergedWithPrevious}

const (
	bloomWords          = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"
	deepSeekScripts     = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
	deepSeekPunctuation = "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+"

	deepSeekLetters = "\\s?[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373\u0376" +
		"\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f\u0531-\u0556" +
		"\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15" +
		"\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe" +
		"\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113" +
		"\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184" +
		"\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e" +
		"\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-" +
		"\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900-\U0001e943]+"

	youtuScripts = "[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f\ufe30-" +
		"\ufe4f]+|[\u3105-\u312f]+|[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"

	afmoeScripts = "[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u309f\u30a0-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0e7f\u0e80-\u0eff" +
		"\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)

func ggufScheme(pre string) (scheme, error) {
	for _, known := range ggufSchemes {
		if slices.Contains(strings.Fields(known.names), pre) {
			err := known.setStages(known.stages)
			return known.scheme, err
		}
	}
	return scheme{}, fmt.Errorf("%w: pre-tokenizer %q", ErrUnsupported, pre)
}
