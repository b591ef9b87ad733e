# shellcheck shell=bash
# A real model as a plain folder.
snapshot=$(go run ./tools/mkgguf fetch HuggingFaceTB/SmolLM2-135M-Instruct)
for file in config.json generation_config.json special_tokens_map.json tokenizer.json tokenizer_config.json model.safetensors; do
	cp -L "$snapshot/$file" "$DEST"
done
