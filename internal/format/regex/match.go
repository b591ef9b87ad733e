package regex

import (
	"regexp/syntax"
	"unicode/utf8"
)

// Match reports whether any part of text matches. If the meter runs out first, it reports false.
func (p *Program) Match(text string, meter *Meter) bool {
	if !meter.Spend(len(p.Inst) / 16) {
		return false
	}
	// seen has, for each instruction, the last place at which it was visited, plus one.
	seen, anchored := make([]int32, len(p.Inst)), p.StartCond()&syntax.EmptyBeginText != 0
	var threads, next []uint32
	for at, before := 0, rune(-1); ; {
		char, size := utf8.DecodeRuneInString(text[at:])
		if size == 0 {
			char = -1
		}
		if at == 0 || !anchored {
			threads = append(threads, uint32(p.Start))
		}
		for i := 0; i < len(threads); i++ {
			if seen[threads[i]] == int32(at+1) {
				continue
			}
			seen[threads[i]] = int32(at + 1)
			switch inst := &p.Inst[threads[i]]; inst.Op {
			case syntax.InstFail:
			case syntax.InstMatch:
				return true
			case syntax.InstAlt, syntax.InstAltMatch:
				threads = append(threads, inst.Out, inst.Arg)
			case syntax.InstCapture, syntax.InstNop:
				threads = append(threads, inst.Out)
			case syntax.InstEmptyWidth:
				if inst.MatchEmptyWidth(before, char) {
					threads = append(threads, inst.Out)
				}
			default:
				if inst.MatchRune(char) {
					next = append(next, inst.Out)
				}
			}
		}
		if !meter.Spend(len(threads)) || size == 0 || anchored && len(next) == 0 {
			return false
		}
		threads, next, at, before = next, threads[:0], at+size, char
	}
}
