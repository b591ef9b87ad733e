// Package contract tests what gasket relies on against real engines:
// llama-server in make test, and vLLM and SGLang in make test-engines.
package contract
