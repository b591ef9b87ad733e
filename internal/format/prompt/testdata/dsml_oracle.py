"""Renders Chat Completions requests, one a line, with deepseek-recipe. Usage: dsml_oracle.py v4|v41 TOKENIZER_JSON"""

import json
import sys

import deepseek_recipe as recipe


def main() -> None:
    version, tokenizer = sys.argv[1:]
    bare = recipe.DeepseekV4Encoding() if version == "v4" else recipe.DeepseekV41Encoding()
    encoding = bare.with_tokenizer(recipe.Tokenizer.from_file(tokenizer))
    model = recipe.ModelVersion.DeepseekV4Pro if version == "v4" else recipe.ModelVersion.DeepseekV41Flash
    options = recipe.ConversionOptions().with_model_alias("test", model)
    for line in sys.stdin.buffer:
        conversation = recipe.ChatCompletionRequest(line).convert(options).conversation
        print(json.dumps({"text": encoding.render_conversation(conversation).prompt, "ids": encoding.encode(conversation)}))


if __name__ == "__main__":
    main()
