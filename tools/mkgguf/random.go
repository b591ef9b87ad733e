package main

import (
	"math/rand/v2"

	"gasket/internal/weights/checkpoint"
)

// randomCommand makes a model that a grammar can force to write any tokens.
type randomCommand struct {
	Tokenizer string `arg:"" help:"A folder with tokenizer.json." type:"existingdir"`
	Out       string `arg:"" help:"The file to write."`
	Pre       string `required:"" help:"llama.cpp's name for the way that the tokenizer splits text."`
	BOS       string `help:"The token that starts a text."`
	EOS       string `required:"" help:"The token that ends a reply."`
	EOT       string `help:"A second token that ends a reply."`
	Template  []byte `help:"A file with the chat template." type:"filecontent"`
}

func (c *randomCommand) Run() error {
	model, err := checkpoint.Open(c.Tokenizer)
	if err != nil {
		return err
	}
	words, err := readVocabulary(model, c.Pre)
	if err != nil {
		return err
	}
	shape := llama{
		Context: 32768, Width: q8Block, Layers: 1, FeedForward: q8Block, Heads: 1, KVHeads: 1,
		Vocabulary: len(words.Tokens), Epsilon: 1e-5, RopeBase: 10000,
	}
	random := rand.New(rand.NewPCG(1, 1))
	b := shape.build(nameOf(c.Out), func(w weight) ([]float32, error) {
		values := make([]float32, w.rows*w.columns)
		for i := range values {
			values[i] = 1
			if w.rows > 1 {
				// Small weights leave every token about as likely as the next.
				values[i] = 0.1 * float32(random.NormFloat64())
			}
		}
		return values, nil
	})
	if err := words.addTo(b, string(c.Template), c.BOS, c.EOS, c.EOT); err != nil {
		return err
	}
	return save(b, c.Out)
}
