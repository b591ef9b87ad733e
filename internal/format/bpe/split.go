package bpe

import (
	"strings"
	"unicode/utf8"
)

// A splitter returns the size of the first piece of s, which is not empty. Merges never cross pieces.
// Each is a hand-written scanner for the patterns in patterns.go, whose lookahead Go's regexp lacks.
type splitter func(s string) int

// wordSplitter is the family of GPT-4's pattern: a word is a run of letters.
type wordSplitter struct {
	letters class
	digits  int
	// tail is what punctuation takes along after it.
	tail class
}

func (p *wordSplitter) split(s string) int {
	c, size := classAt(s, 0)
	switch {
	case c&p.letters != 0:
		return skip(s, size, p.letters, 0)
	case c&number != 0:
		return digitsEnd(s, size, p.digits)
	case c&newline != 0:
		return spaceEnd(s, 0)
	}
	if end := contractionEnd(s, 0, true); end > 0 {
		return end
	}
	next, nextSize := classAt(s, size)
	if next&p.letters != 0 {
		return skip(s, size+nextSize, p.letters, 0)
	}
	punctuation := (mark | symbol | other) &^ p.letters
	if c&punctuation != 0 || s[0] == ' ' && next&punctuation != 0 {
		return skip(s, skip(s, size, punctuation, 0), p.tail, 0)
	}
	return spaceEnd(s, 0)
}

// caseSplitter is the family of GPT-4o's pattern: a word also ends where lower case turns to upper.
type caseSplitter struct {
	contractions bool
	digits       int
	// slashes join the line ends that punctuation takes along after it.
	slashes bool
	// apart is a script that forms pieces of its own.
	apart class
}

func (p *caseSplitter) split(s string) int {
	const punctuation = mark | symbol | other
	c, size := classAt(s, 0)
	switch {
	case c&p.apart != 0:
		return skip(s, size, p.apart, 0)
	case c&(letter|mark) != 0:
		return p.wordEnd(s, 0, c)
	case c&number != 0:
		return digitsEnd(s, size, p.digits)
	case c&newline != 0:
		return spaceEnd(s, 0)
	}
	next, _ := classAt(s, size)
	if next&(letter|mark) != 0 && next&p.apart == 0 {
		return p.wordEnd(s, size, next)
	}
	if c&punctuation == 0 && (s[0] != ' ' || next&punctuation == 0) {
		return spaceEnd(s, 0)
	}
	end := skip(s, size, punctuation, 0)
	for end < len(s) && (asciiClasses[s[end]] == newline || p.slashes && s[end] == '/') {
		end++
	}
	return end
}

// wordEnd returns the end of the word at i, whose first character is of class first.
func (p *caseSplitter) wordEnd(s string, i int, first class) int {
	if first&lower == 0 {
		i = p.headEnd(s, i)
	}
	i = skip(s, i, lower|caseless|mark, p.apart)
	if p.contractions {
		return contractionEnd(s, i, true)
	}
	return i
}

// headEnd passes over what comes before a word's lower case. If none follows,
// the pattern backtracks to the last character that can count as either case.
func (p *caseSplitter) headEnd(s string, i int) int {
	either := 0
	for {
		c, size := classAt(s, i)
		if c&(upper|caseless|mark) == 0 || c&p.apart != 0 {
			if c&lower == 0 && either > 0 {
				return either
			}
			return i
		}
		if i += size; c&upper == 0 {
			either = i
		}
	}
}

// splitDeepSeek does three splits at once: it sets apart numbers, then ideographs and kana, and then splits every part.
func splitDeepSeek(s string) int {
	const wordly = letter | mark
	c, size := classAt(s, 0)
	switch {
	case c&cjk != 0:
		return cjkEnd(s, c)
	case c&wordly != 0:
		return skip(s, size, wordly, cjk)
	case c&number != 0:
		return digitsEnd(s, size, 3)
	}
	next, nextSize := classAt(s, size)
	if next&cjk != 0 {
		next = 0
	}
	switch {
	case c&symbol != 0 && size == 1 && next&letter != 0 && nextSize == 1:
		for size < len(s) && asciiClasses[s[size]]&letter != 0 {
			size++
		}
		return size
	case c&(blank|other) != 0 && next&wordly != 0:
		return skip(s, size+nextSize, wordly, cjk)
	case c&symbol != 0 || s[0] == ' ' && next&symbol != 0:
		return skip(s, skip(s, size, symbol, cjk), newline, 0)
	case c&space != 0:
		return spaceEnd(s, number|cjk)
	}
	// No rule matches these characters. They stay together, but the last may lead a word.
	end := skip(s, size, other, cjk)
	if next, _ = classAt(s, end); next&wordly != 0 && next&cjk == 0 {
		return lastStart(s[:end])
	}
	return end
}

// cjkEnd is DeepSeek's last split within a run of ideographs and kana, whose blocks also hold punctuation and gaps.
func cjkEnd(s string, first class) int {
	run := func(i int, in class) int {
		for c, size := classAt(s, i); c&cjk != 0 && c&in != 0; c, size = classAt(s, i) {
			i += size
		}
		return i
	}
	if first&symbol != 0 {
		return run(0, symbol)
	}
	gap := run(0, other)
	end := run(gap, letter|mark)
	if last := lastStart(s[:gap]); end > gap && last > 0 {
		return last
	}
	return end
}

// gpt2Splitter is GPT-2's pattern.
type gpt2Splitter struct {
	// alone is number if each digit was set apart beforehand.
	alone class
}

func (p *gpt2Splitter) split(s string) int {
	if end := contractionEnd(s, 0, false); end > 0 {
		return end
	}
	c, size := classAt(s, 0)
	if s[0] == ' ' {
		if next, _ := classAt(s, 1); next != 0 && next&(space|p.alone) == 0 {
			c = next
		}
	}
	switch {
	case c&p.alone != 0:
		return size
	case c&letter != 0:
		return skip(s, size, letter, 0)
	case c&number != 0:
		return skip(s, size, number, 0)
	case c&space == 0:
		return skip(s, size, mark|symbol|other, 0)
	}
	return leaveLastSpace(s, skip(s, size, space, 0), p.alone)
}

// seamSplitter serves a vocabulary with no pattern, whose text is one long piece. It has the pairs of bytes
// that meet in some merge. Cutting between any others changes no id, and gives pieces that repeat.
type seamSplitter [256][256 / 8]uint8

func (p *seamSplitter) join(left, right byte) { p[left][right/8] |= 1 << (right % 8) }

func (p *seamSplitter) split(s string) int {
	for i := 1; i < len(s); i++ {
		if b := s[i]; p[s[i-1]][b/8]&(1<<(b%8)) == 0 && utf8.RuneStart(b) {
			return i
		}
	}
	return len(s)
}

// digitsEnd returns the end of a group of at most limit digits, whose first ends at i.
func digitsEnd(s string, i, limit int) int {
	for range limit - 1 {
		c, size := classAt(s, i)
		if c&number == 0 {
			break
		}
		i += size
	}
	return i
}

// spaceEnd is `\s*[\r\n]+|\s+(?!\S)|\s+`. A character in boundary counts as the end of the text.
func spaceEnd(s string, boundary class) int {
	for line := 0; ; {
		end := skip(s, line, blank, 0)
		if end < len(s) && asciiClasses[s[end]] == newline {
			line = end + 1
			continue
		}
		if line > 0 {
			return line
		}
		return leaveLastSpace(s, end, boundary)
	}
}

// leaveLastSpace is `\s+(?!\S)|\s+` for white space that runs up to end.
func leaveLastSpace(s string, end int, boundary class) int {
	if next, _ := classAt(s, end); next != 0 && next&boundary == 0 {
		if last := lastStart(s[:end]); last > 0 {
			return last
		}
	}
	return end
}

func lastStart(s string) int {
	_, size := utf8.DecodeLastRuneInString(s)
	return len(s) - size
}

// contractionEnd returns the end of an English contraction at i, or i.
func contractionEnd(s string, i int, anyCase bool) int {
	if i < len(s) && s[i] == '\'' {
		return i + contractionSize(s[i:], anyCase)
	}
	return i
}

func contractionSize(s string, anyCase bool) int {
	const longS = "'ſ" // the one letter outside ASCII that folds into any of these
	if anyCase && strings.HasPrefix(s, longS) {
		return len(longS)
	}
	var letters [2]byte
	copy(letters[:], s[1:])
	if anyCase {
		letters[0] |= 'a' - 'A'
		letters[1] |= 'a' - 'A'
	}
	switch letters[0] {
	case 's', 't', 'm', 'd':
		return len("'s")
	}
	switch string(letters[:]) {
	case "re", "ve", "ll":
		return len("'re")
	}
	return 0
}
