# shellcheck shell=bash
# A cache that Hugging Face's own client wrote, for gasket verify to judge.
# needs: python
HF_HUB_DISABLE_UPDATE_CHECK=1 "$CACHE/python/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct \
	--cache-dir "$DEST" --exclude 'onnx/*' --exclude 'runs/*' >/dev/null
