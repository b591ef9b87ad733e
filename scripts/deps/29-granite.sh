# shellcheck shell=bash
# A real model that is trained to call tools, as a plain folder and as a GGUF. make run serves it too.
# inputs: tools/mkgguf/llama.go tools/mkgguf/granite.go tools/mkgguf/vocabulary.go tools/mkgguf/convert.go internal/weights/gguf/write.go
mkgguf() { CGO_ENABLED=0 go run ./tools/mkgguf "$@"; }

snapshot=$(mkgguf fetch ibm-granite/granite-4.0-350m@bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2)
folder=$DEST/granite-4.0-350m
mkdir "$folder"
while read -r sum file; do
	[ "$(sha256 "$snapshot/$file")" = "$sum" ] || die "$snapshot/$file does not have the pinned checksum. Delete the file that it links to, and run this again."
	# A hard link saves 700 MB, and outlives the Hugging Face cache.
	ln -L "$snapshot/$file" "$folder" 2>/dev/null || cp -L "$snapshot/$file" "$folder"
done <<'EOF'
9524df67b77a7b25a2dfee898f75b316a157eb9d855b51e32aeac79d7c8a83ce chat_template.jinja
089690e22b9eafadcdd385afa5b6f3ea2446674ff5398c71df23be059d7c795d config.json
7c04cb9d2ba771f7528fba5a7104999cdaf7566d02b5fbd58472829f62716177 generation_config.json
21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc model.safetensors
c08676c49fd7969a3130f72be6d4bf34da66aa484a6e21dffe359893a1bd5f2e special_tokens_map.json
e2bad66439538cb4d5a7580680932432ed9ece9d3b8577e675512bdf11599253 tokenizer.json
a5ec5daab12ba090a90f3dd169c8f9c275557013a87b9c1258dc7cb497a35c86 tokenizer_config.json
EOF
mkgguf convert "$folder" "$DEST/granite-4.0-350m.gguf"
