// Package weights is the root of the packages that find a model's files and read them:
//
//   - checkpoint: what a model folder or a GGUF file says about its model.
//   - gguf, safetensors: the headers of the two formats of weights.
//   - hub: finding a model on disk, and fetching it into Hugging Face's cache.
//
// Of gasket's other packages they may import only codec and term.
package weights
