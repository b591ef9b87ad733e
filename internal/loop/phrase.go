package loop

import "slices"

// phraseLength is the number of tokens in a phrase.
const phraseLength = 5

// phrases finds how much of the text is made of phrases that came before. All numbers look alike to it.
type phrases struct {
	hash  uint64
	table phraseTable
	// covered counts, for each level, the tokens since the last verdict that lie in a known phrase.
	covered [levels]int
	// bare counts the tokens since the last known phrase.
	bare    [levels]int
	numbers numbers
}

func (p *phrases) add(code uint64, t token, text []byte, position int, runs *[levels]run) {
	if t.digits == 0 || t.letters > 0 {
		p.numbers.end()
	} else {
		code = 0
		if continued := p.numbers.read(text); continued {
			for level := range levels {
				p.covered[level]++
			}
			return
		}
	}
	p.hash = p.hash<<(64/phraseLength+1) + code
	seenAt, since := p.table.swap(scramble(p.hash), position), 0
	for level := range levels {
		p.bare[level]++
		if seenAt >= since {
			p.covered[level] += min(p.bare[level], phraseLength)
			p.bare[level] = 0
		}
		since = runs[level].start.tokens
	}
}

func (p *phrases) settle() {
	p.covered = [levels]int{}
	p.numbers.count, p.numbers.surprising = 0, false
}

// numbers tells prose that works with numbers from prose that only counts its own rounds.
type numbers struct {
	recent  [16]uint32
	next    int
	value   uint32
	reading bool
	// count and surprising describe the numbers since the last verdict.
	count      int
	surprising bool
}

// read takes a token with digits, and reports whether it goes on with a number.
func (n *numbers) read(text []byte) (continued bool) {
	for _, b := range text {
		if classes[b]&digit != 0 {
			n.value = n.value*10 + uint32(b-'0')
		}
	}
	continued, n.reading = n.reading, true
	return continued
}

func (n *numbers) end() {
	if !n.reading {
		return
	}
	n.count++
	if !slices.Contains(n.recent[:], n.value) {
		n.surprising = n.surprising || !slices.Contains(n.recent[:], n.value-1)
		n.recent[n.next], n.next = n.value, (n.next+1)%len(n.recent)
	}
	n.value, n.reading = 0, false
}

// credit is what the numbers add, if any of them is neither a recent one nor its successor.
func (n *numbers) credit() int {
	if !n.surprising {
		return 0
	}
	return n.count * 2 * tokenCredit
}
