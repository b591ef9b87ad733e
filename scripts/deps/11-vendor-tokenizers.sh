# shellcheck shell=bash
# Tokenizers in their vendors' own layouts, and in lib/ the vendors' code that reads them (put it on PYTHONPATH).
#   tekken                              Mistral Nemo's tekken.json, from mistral-common
#   tekken_v13                          the same ranks, with the special tokens that version 13 lists
#   mistral_v1, mistral_v3, mistral_v7  SentencePiece models, from mistral-common
#   llama3, llama4                      Meta's ranks, from llama-models
# needs: python
python=$CACHE/python/bin/python
"$python" -m pip install --quiet --disable-pip-version-check --no-compile --only-binary :all: --target "$DEST/lib" \
	mistral-common==1.13.1 sentencepiece==0.2.3 tiktoken==0.14.0
wheel_unpack llama-models==0.3.0 "$DEST/meta"
mv "$DEST/meta/llama_models" "$DEST/lib"
rm -r "$DEST/meta"

mkdir "$DEST"/{tekken,tekken_v13,mistral_v1,mistral_v3,mistral_v7,llama3,llama4}
data=$DEST/lib/mistral_common/data
ln "$data/tekken_240718.json" "$DEST/tekken/tekken.json"
for version in v1 v3 v7; do
	ln "$data"/*.model."$version" "$DEST/mistral_$version/tokenizer.model"
done
for name in llama3 llama4; do
	ln "$DEST/lib/llama_models/$name/tokenizer.model" "$DEST/$name"
done

PYTHONPATH=$DEST/lib "$python" - "$DEST/tekken/tekken.json" >"$DEST/tekken_v13/tekken.json" <<'PYTHON'
import json, sys
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

names = [token["token_str"].value for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
names += [f"<SPECIAL_{i}>" for i in range(len(names), 32)] + ["[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"]
file = json.load(open(sys.argv[1], "rb"))
file["config"]["version"] = "v13"
file["special_tokens"] = [{"rank": i, "token_str": name, "is_control": True} for i, name in enumerate(names)]
print(json.dumps(file))
PYTHON
