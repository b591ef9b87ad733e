package main

import (
	"slices"

	"gasket/internal/weights/gguf"
)

const graniteType = "granitemoehybrid"

// granite is what Granite 4's config.json adds to a Llama's.
type granite struct {
	LayerTypes     []string `json:"layer_types"`
	Experts        int      `json:"num_local_experts"`
	Positions      string   `json:"position_embedding_type"`
	AttentionScale float32  `json:"attention_multiplier"`
	EmbeddingScale float32  `json:"embedding_multiplier"`
	ResidualScale  float32  `json:"residual_multiplier"`
	LogitScale     float32  `json:"logits_scaling"`
}

// dense reports whether the model is a Llama but for its scales: others of its type have experts or Mamba layers.
func (g granite) dense() bool {
	return g.Experts == 0 && g.Positions == "rope" &&
		!slices.ContainsFunc(g.LayerTypes, func(kind string) bool { return kind != "attention" })
}

func (g granite) addScales(b *gguf.Builder) {
	b.Float32("granite.attention.scale", g.AttentionScale)
	b.Float32("granite.embedding_scale", g.EmbeddingScale)
	b.Float32("granite.residual_scale", g.ResidualScale)
	b.Float32("granite.logit_scale", g.LogitScale)
}
