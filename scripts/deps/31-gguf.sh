# shellcheck shell=bash
# Two real models, and random weights behind real vocabularies, for llama-server.
# inputs: tools/mkgguf/llama.go tools/mkgguf/vocabulary.go tools/mkgguf/convert.go tools/mkgguf/random.go internal/weights/gguf/write.go
# needs: tokenizers templates smollm2-135m
mkgguf() { go run ./tools/mkgguf "$@"; }

mkgguf random "$CACHE/tokenizers/gptoss" "$DEST/random-gptoss.gguf" --pre gpt-4o \
	--bos '<|startoftext|>' --eos '<|return|>' --eot '<|call|>'
mkgguf random "$CACHE/tokenizers/deepseek_v4" "$DEST/random-deepseek_v4.gguf" --pre deepseek-v3 \
	--bos '<｜begin▁of▁sentence｜>' --eos '<｜end▁of▁sentence｜>'
mkgguf random "$CACHE/tokenizers/qwen3" "$DEST/random-qwen3.gguf" --pre qwen2 \
	--bos '<|endoftext|>' --eos '<|im_end|>' --template "$CACHE/templates/qwen3.jinja"
mkgguf convert "$CACHE/smollm2-135m" "$DEST/smollm2-135m.gguf"
mkgguf convert HuggingFaceTB/SmolLM2-360M-Instruct "$DEST/smollm2-360m.gguf"
