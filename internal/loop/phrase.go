package loop

import "slices"

// phraseWidth is the width of a phrase, which is the number of bits in its hash.
const phraseWidth = 64

// widths makes a phrase about four words long in any script and any vocabulary:
// 21 ASCII characters, 16 of another alphabet, or 7 ideographs.
var widths = func() (widths [256]uint8) {
	for b := range widths {
		switch {
		case b < 0x80:
			widths[b] = 3
		case b >= 0xe3:
			widths[b] = 9
		case b >= 0xc0:
			widths[b] = 4
		}
	}
	return widths
}()

var byteCodes = func() (codes [256]uint64) {
	for b := range codes {
		codes[b] = scramble(uint64(b) + 1)
	}
	return codes
}()

// phrases finds how much of the text is made of phrases that came before. All numbers look alike to it.
type phrases struct {
	hash  uint64
	table phraseTable
	// width is that of the text since the last verdict, and covered the part that lies in known phrases, for each level.
	width   int
	covered [levels]int
	// bare is the width since the last known phrase.
	bare    [levels]int
	numbers numbers
}

func (p *phrases) add(text []byte, position int, runs *[levels]run) {
	width := 0
	for _, b := range text {
		if classes[b] == digit {
			if continued := p.numbers.read(b); continued {
				continue
			}
			b = '0'
		} else if p.numbers.reading {
			p.numbers.end()
		}
		p.hash = p.hash<<(widths[b]%64) + byteCodes[b]
		width += int(widths[b])
	}
	if width == 0 {
		return
	}
	p.width += width
	seenAt, since := p.table.swap(scramble(p.hash), position), 0
	for level := range levels {
		p.bare[level] += width
		if seenAt >= since {
			p.covered[level] += min(p.bare[level], phraseWidth)
			p.bare[level] = 0
		}
		since = runs[level].start.tokens
	}
}

// unseen returns how many of the tokens since the last verdict lie in no known phrase.
// It is negative where a phrase turns out to cover tokens that were judged already.
func (p *phrases) unseen(level, tokens int) int {
	return tokens * (p.width - p.covered[level]) / max(p.width, 1)
}

func (p *phrases) settle() {
	p.width, p.covered = 0, [levels]int{}
	p.numbers.count, p.numbers.surprising = 0, false
}

// numbers tells prose that works with numbers from prose that only counts its own rounds.
type numbers struct {
	recent  [16]uint32
	next    int
	value   uint32
	reading bool
	// count is how many numbers came since the last verdict. surprising is set if
	// one of them was neither a recent number nor the successor of one.
	count      int
	surprising bool
}

// read takes a digit, and reports whether it goes on with a number.
func (n *numbers) read(digit byte) (continued bool) {
	n.value = n.value*10 + uint32(digit-'0')
	continued, n.reading = n.reading, true
	return continued
}

func (n *numbers) end() {
	n.count++
	if !slices.Contains(n.recent[:], n.value) {
		n.surprising = n.surprising || !slices.Contains(n.recent[:], n.value-1)
		n.recent[n.next], n.next = n.value, (n.next+1)%len(n.recent)
	}
	n.value, n.reading = 0, false
}
