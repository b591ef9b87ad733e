package grammar

import (
	"encoding/binary"

	"gasket/internal/format/grammar/gbnf"
)

const (
	// maxWork is the steps that a grammar's automata may take for one engine. After as many again, schemas are no longer followed.
	maxWork = 6_000_000
	// These weigh a visit to an instruction, the ranges of a set that is copied, and the bytes of a rule that is printed.
	stepsPerVisit, rangesPerStep, bytesPerStep = 4, 2, 4
	// longClass is the most ranges of a class that is written out wherever it is used.
	longClass = 32
)

// overlap returns the characters that both sets have, or none once the work has run out.
func (b *builder) overlap(x, y gbnf.Set) gbnf.Set {
	if b.work.Left() < 0 {
		return nil
	}
	both := x.Intersect(y)
	b.work.Spend(2*min(len(x), len(y)) + len(both)/rangesPerStep)
	return both
}

// class gives a long class a rule of its own. One such as \pL takes 4 KB, and a pattern can have it in a thousand states.
func (b *builder) class(chars gbnf.Set) gbnf.Expr {
	if len(chars) <= longClass {
		return gbnf.OneOf(chars)
	}
	key := make([]byte, 0, 8*len(chars))
	for _, r := range chars {
		key = binary.LittleEndian.AppendUint64(key, uint64(r.Low)<<32|uint64(r.High))
	}
	if _, ok := b.classes[string(key)]; !ok {
		b.classes[string(key)] = b.define(b.newName("class"), gbnf.OneOf(chars))
	}
	return b.classes[string(key)]
}
