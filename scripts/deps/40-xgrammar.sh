# shellcheck shell=bash
# The grammar engine of vLLM and SGLang, at the version that vLLM pins. Matching needs neither torch nor transformers.
# needs: python
wheel_unpack xgrammar==0.2.8 "$DEST"
wheel_unpack apache-tvm-ffi==0.1.16 "$DEST"
rm -r "${DEST:?}/bin"
wheel_unpack numpy==2.4.6 "$DEST"
