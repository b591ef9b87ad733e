package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"gasket/internal/term/progress"
	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/safetensors"
)

const weightsFile = "model.safetensors"

type convertCommand struct {
	Model string `arg:"" help:"A folder or a Hub id."`
	Out   string `arg:"" help:"The file to write."`
}

func (c *convertCommand) Run(ctx context.Context) error {
	dir, err := modelFolder(ctx, c.Model)
	if err != nil {
		return err
	}
	model, err := checkpoint.Open(dir)
	if err != nil {
		return err
	}
	shape, err := readShape(filepath.Join(dir, "config.json"))
	if err != nil {
		return err
	}
	_, pre := shape.names()
	words, err := readVocabulary(model, pre)
	if err != nil {
		return err
	}
	words.pad(shape.Vocabulary)

	file, size, err := checkpoint.OpenFile(filepath.Join(dir, weightsFile))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	header, err := safetensors.Read(file, size)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Name(), err)
	}

	bar := progress.Start(os.Stderr, filepath.Base(c.Out), size-header.DataStart, progress.Bytes)
	defer bar.Done()
	b := shape.build(nameOf(c.Out), func(w weight) ([]float32, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		defer bar.Add(int64(2 * w.rows * w.columns))
		return readWeight(file, header, w)
	})
	if err := words.addTo(b, model.Template, model.SpecialTokens["bos_token"], model.SpecialTokens["eos_token"], ""); err != nil {
		return err
	}
	return save(b, c.Out)
}

func readShape(path string) (llama, error) {
	var m llama
	data, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, fmt.Errorf("%s: %w", path, err)
	}
	known := m.Type == "llama" || m.Type == graniteType && m.dense()
	if !known || m.RopeScaling != nil || m.RopeBase == 0 || m.Heads <= 0 || m.Width%q8Block != 0 || m.FeedForward%q8Block != 0 {
		return m, fmt.Errorf("%s: only models built like SmolLM2 or granite-4.0-350m can be converted; for others use llama.cpp's converter", path)
	}
	return m, nil
}

func readWeight(file io.ReaderAt, header *safetensors.Header, w weight) ([]float32, error) {
	i := slices.IndexFunc(header.Tensors, func(t safetensors.Tensor) bool { return t.Name == w.source+".weight" })
	if i < 0 {
		return nil, fmt.Errorf("%s has no %s", weightsFile, w.source)
	}
	t := header.Tensors[i]
	size, parts := 2*w.rows*w.columns, max(w.parts, 1)
	if t.Type != "BF16" || t.Range[1]-t.Range[0] != int64(parts*size) {
		return nil, fmt.Errorf("%s is %s %v, not BF16 [%d %d]", t.Name, t.Type, t.Shape, parts*w.rows, w.columns)
	}
	data := make([]byte, size)
	if _, err := file.ReadAt(data, header.DataStart+t.Range[0]+int64(w.part*size)); err != nil {
		return nil, err
	}
	values := make([]float32, 0, w.rows*w.columns)
	for row := range w.rows {
		from := data[2*w.columns*w.sourceRow(row):]
		for column := range w.columns {
			values = append(values, math.Float32frombits(uint32(binary.LittleEndian.Uint16(from[2*column:]))<<16))
		}
	}
	return values, nil
}

// sourceRow interleaves each head: transformers rotates its two halves, and llama.cpp adjacent pairs.
func (w weight) sourceRow(row int) int {
	if w.rotated == 0 {
		return row
	}
	size := w.rows / w.rotated
	within := row % size
	return row - within + within%2*(size/2) + within/2
}
