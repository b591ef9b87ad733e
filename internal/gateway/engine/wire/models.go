package wire

// Model is an entry of /v1/models, with the fields that the engines add.
type Model struct {
	ID      string `json:"id"`
	OwnedBy string `json:"owned_by"`
	Root    string `json:"root"`
	// Parent is set on a LoRA adapter.
	Parent      string `json:"parent"`
	MaxModelLen int    `json:"max_model_len"`
}
