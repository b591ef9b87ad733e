package bpe

// blockBytes is how many places sureCuts judges at once.
const blockBytes = 64

// cutsByWords is sureCuts on any processor. It has bit i set if every pattern starts a piece at s[i+1], and splits the text
// before that place as it would if the text ended there. It reads blockBytes+2 bytes. Two such places are known:
//
//   - after an ASCII letter, before any other ASCII character but an apostrophe;
//   - before a space that follows a visible ASCII character, or comes before one that is not a digit.
//
// They are most of the cuts in English and code, and finding them takes no branch, where a splitter mispredicts twice a piece.
func cutsByWords(s string) (cuts uint64) {
	const gather = 0x0102040810204080 // moves the lowest bit of each byte into the top byte
	s = s[:blockBytes+2]
	for i := 0; i <= blockBytes-8; i += 8 {
		before, at, after := word(s[i:i+8]), word(s[i+1:i+9]), word(s[i+2:i+10])
		wordEnds := letters(before) &^ (at | letters(at) | within(at, '\'', '\''))
		spaceLeads := within(at, ' ', ' ') & (within(before, '!', '~') | within(after, '!', '~')&^within(after, '0', '9'))
		cuts = cuts>>8 | ((wordEnds|spaceLeads)&highBits>>7)*gather&(0xff<<56)
	}
	return cuts
}

const (
	lowBits  = 0x0101010101010101
	highBits = 0x80 * lowBits
)

// within sets the high bit of each byte of w that is from first to last, both ASCII. The other bits mean nothing.
func within(w, first, last uint64) uint64 {
	ascii := w &^ highBits
	return (ascii + (0x80-first)*lowBits) &^ (ascii + (0x7f-last)*lowBits | w)
}

func letters(w uint64) uint64 { return within(w|('a'-'A')*lowBits, 'a', 'z') }
