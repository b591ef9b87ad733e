package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"gasket/internal/weights/gguf"
)

// llama is the shape of a model, as config.json gives it.
type llama struct {
	Type        string    `json:"model_type"`
	Context     int       `json:"max_position_embeddings"`
	Width       int       `json:"hidden_size"`
	Layers      int       `json:"num_hidden_layers"`
	FeedForward int       `json:"intermediate_size"`
	Heads       int       `json:"num_attention_heads"`
	KVHeads     int       `json:"num_key_value_heads"`
	Vocabulary  int       `json:"vocab_size"`
	Epsilon     float32   `json:"rms_norm_eps"`
	RopeBase    float32   `json:"rope_theta"`
	RopeScaling *struct{} `json:"rope_scaling"`
	Tied        bool      `json:"tie_word_embeddings"`
}

// weight is a tensor under both its names. One with a single row is a norm.
type weight struct {
	name, source  string
	rows, columns int
	// rotated is the number of heads whose rows RoPE turns.
	rotated int
}

func (m llama) weights() []weight {
	kv := m.Width / m.Heads * m.KVHeads
	all := []weight{
		{"token_embd", "model.embed_tokens", m.Vocabulary, m.Width, 0},
		{"output_norm", "model.norm", 1, m.Width, 0},
	}
	if !m.Tied {
		all = append(all, weight{"output", "lm_head", m.Vocabulary, m.Width, 0})
	}
	for layer := range m.Layers {
		for _, w := range []weight{
			{"attn_norm", "input_layernorm", 1, m.Width, 0},
			{"attn_q", "self_attn.q_proj", m.Width, m.Width, m.Heads},
			{"attn_k", "self_attn.k_proj", kv, m.Width, m.KVHeads},
			{"attn_v", "self_attn.v_proj", kv, m.Width, 0},
			{"attn_output", "self_attn.o_proj", m.Width, m.Width, 0},
			{"ffn_norm", "post_attention_layernorm", 1, m.Width, 0},
			{"ffn_gate", "mlp.gate_proj", m.FeedForward, m.Width, 0},
			{"ffn_up", "mlp.up_proj", m.FeedForward, m.Width, 0},
			{"ffn_down", "mlp.down_proj", m.Width, m.FeedForward, 0},
		} {
			w.name, w.source = fmt.Sprintf("blk.%d.%s", layer, w.name), fmt.Sprintf("model.layers.%d.%s", layer, w.source)
			all = append(all, w)
		}
	}
	return all
}

func (m llama) describe(name string) *gguf.Builder {
	const mostlyQ8 = 7
	b := &gguf.Builder{}
	b.String("general.architecture", "llama")
	b.String("general.name", name)
	b.Uint32("general.file_type", mostlyQ8)
	b.Uint32("general.quantization_version", 2)
	b.Uint32("llama.context_length", m.Context)
	b.Uint32("llama.embedding_length", m.Width)
	b.Uint32("llama.block_count", m.Layers)
	b.Uint32("llama.feed_forward_length", m.FeedForward)
	b.Uint32("llama.attention.head_count", m.Heads)
	b.Uint32("llama.attention.head_count_kv", m.KVHeads)
	b.Float32("llama.attention.layer_norm_rms_epsilon", m.Epsilon)
	b.Float32("llama.rope.freq_base", m.RopeBase)
	return b
}

// build lays out the model, whose tensors will come from values.
func (m llama) build(name string, values func(weight) ([]float32, error)) *gguf.Builder {
	b := m.describe(name)
	for _, w := range m.weights() {
		kind, shape, encode := gguf.Q8, []uint64{uint64(w.columns), uint64(w.rows)}, quantize
		if w.rows == 1 {
			kind, shape, encode = gguf.F32, shape[:1], plain
		}
		b.Tensor(w.name+".weight", kind, shape, func() ([]byte, error) {
			floats, err := values(w)
			return encode(floats), err
		})
	}
	return b
}

func plain(values []float32) []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	return data
}

// q8Block is how many values share a scale.
const q8Block = 32

// quantize writes Q8_0: for each block, a half-precision scale and signed bytes.
func quantize(values []float32) []byte {
	data := make([]byte, 0, len(values)/q8Block*(q8Block+2))
	for block := range slices.Chunk(values, q8Block) {
		var largest, inverse float32
		for _, v := range block {
			largest = max(largest, v, -v)
		}
		scale := largest / math.MaxInt8
		if scale > 0 {
			inverse = 1 / scale
		}
		data = binary.LittleEndian.AppendUint16(data, half(scale))
		for _, v := range block {
			data = append(data, byte(int8(math.Round(float64(v*inverse)))))
		}
	}
	return data
}

// half rounds a value from 0 to 65504 to IEEE half precision.
func half(value float32) uint16 {
	const smallestNormal = 0x1p-14
	_, exponent := math.Frexp(max(float64(value), smallestNormal))
	// The leading bit is left in, and carries into the exponent.
	fraction := math.RoundToEven(math.Ldexp(float64(value), 11-exponent))
	return uint16((exponent+13)<<10 + int(fraction))
}
