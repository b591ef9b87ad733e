package verify

import (
	"bytes"
	"fmt"
	"regexp"

	"gasket/internal/term/progress"
	"gasket/internal/weights/checkpoint"
	"gasket/internal/weights/gguf"
	"gasket/internal/weights/safetensors"
)

const (
	// sectorBytes is the grain at which zeros are looked for.
	sectorBytes = 512
	// tellingZeros is the run that explains a wrong hash: a page, less what falls between sectors.
	tellingZeros = 4<<10 - sectorBytes
	// suspectZeros is the run that trained weights do not have.
	suspectZeros = 128 << 10
	maxRuns      = 64
)

var zeroSector [sectorBytes]byte

// run is a stretch of zeros.
type run struct{ start, length int64 }

func (r run) String() string {
	return fmt.Sprintf("%s of zeros at offset %d", progress.Bytes(r.length), r.start)
}

type zeroFinder struct {
	current, longest run
	suspects         []run
}

func (z *zeroFinder) findZeros(chunk []byte, offset int64) {
	for i := 0; i < len(chunk); i += sectorBytes {
		sector := chunk[i:min(i+sectorBytes, len(chunk))]
		if sector[0] != 0 || !bytes.Equal(sector, zeroSector[:len(sector)]) {
			z.endRun()
			continue
		}
		if z.current.length == 0 {
			z.current.start = offset + int64(i)
		}
		z.current.length += int64(len(sector))
	}
}

func (z *zeroFinder) endRun() {
	if z.current.length > z.longest.length {
		z.longest = z.current
	}
	if z.current.length >= suspectZeros && len(z.suspects) < maxRuns {
		z.suspects = append(z.suspects, z.current)
	}
	z.current.length = 0
}

// mayBeZero matches tensors that hold zeros in intact models: rows for unused tokens, masks, and adapters at their start.
var mayBeZero = regexp.MustCompile(`(?i)emb|wte|(^|[._])head|^output\.|bias|mask|lora|zero|idx`)

// judgeZeros is for weights that have no hash.
func (f *file) judgeZeros() *Damage {
	if len(f.scan.suspects) == 0 {
		return nil
	}
	tensors := f.tensors()
	for _, r := range f.scan.suspects {
		for _, t := range tensors {
			if overlap := min(t.end, r.start+r.length) - max(t.start, r.start); overlap >= tellingZeros && !mayBeZero.MatchString(t.name) {
				return &Damage{Kind: Zeros, Detail: fmt.Sprintf("%s, in %s", r, t.name)}
			}
		}
	}
	f.limits = append(f.limits, fmt.Sprintf("%s, in a tensor that may have them by right", f.scan.longest))
	return nil
}

// tensor is a tensor's place in its file.
type tensor struct {
	name       string
	start, end int64
}

// tensors reads the header again, since keeping every file's would take memory in proportion to the model.
func (f *file) tensors() []tensor {
	in, size, err := checkpoint.OpenFile(f.path)
	if err != nil {
		return nil
	}
	defer func() { _ = in.Close() }()
	var all []tensor
	if h, err := gguf.Read(in, size); err == nil {
		for _, t := range h.Tensors {
			all = append(all, tensor{t.Name, h.DataStart + t.Offset, h.DataStart + t.Offset + t.Size})
		}
	} else if h, err := safetensors.Read(in, size); err == nil {
		all = make([]tensor, 0, len(h.Tensors))
		for _, t := range h.Tensors {
			all = append(all, tensor{t.Name, h.DataStart + t.Range[0], h.DataStart + t.Range[1]})
		}
	}
	return all
}
