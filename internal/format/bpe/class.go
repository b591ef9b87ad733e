package bpe

import (
	_ "embed"
	"encoding/binary"
	"sort"
	"unicode/utf8"
)

// class is a set of the kinds of character that the split patterns tell apart.
type class uint16

// Every character is of one kind from upper to other, and may be han or cjk as well.
// The order is that of CLASSES in testdata/classes.py.
const (
	upper    class = 1 << iota // Lu, Lt
	lower                      // Ll
	caseless                   // Lm, Lo
	mark                       // M
	number                     // N
	blank                      // white space but CR and LF
	newline                    // CR, LF
	symbol                     // P, S
	other                      // also a byte that is not UTF-8
	han                        // the Han script
	cjk                        // the ideographs and kana that DeepSeek sets apart

	letter = upper | lower | caseless
	space  = blank | newline
)

// classRuns comes from the reference's own patterns, whose Unicode is newer than Go's.
// testdata/classes.py writes it.
// Each run of like characters is 4 bytes for its first code point and 2 for its class, little-endian.
//
//go:embed classes.bin
var classRuns []byte

const classRunBytes = 6

func classRun(i int) (first rune, c class) {
	run := classRuns[i*classRunBytes:]
	return rune(binary.LittleEndian.Uint32(run)), class(binary.LittleEndian.Uint16(run[4:]))
}

// basicClasses covers the Basic Multilingual Plane. asciiClasses is empty for bytes that are not ASCII.
var (
	basicClasses [1 << 16]class
	asciiClasses [256]class
)

func init() {
	end := len(basicClasses)
	for i := len(classRuns)/classRunBytes - 1; i >= 0; i-- {
		for first, c := classRun(i); end > int(first); end-- {
			basicClasses[end-1] = c
		}
	}
	copy(asciiClasses[:], basicClasses[:utf8.RuneSelf])
}

// classAt returns the class and size of the character at i, or zeros at the end of s.
func classAt(s string, i int) (class, int) {
	if i >= len(s) {
		return 0, 0
	}
	if c := asciiClasses[s[i]]; c != 0 {
		return c, 1
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	switch {
	case size == 1:
		return other, 1
	case int(r) < len(basicClasses):
		return basicClasses[r], size
	}
	_, c := classRun(sort.Search(len(classRuns)/classRunBytes, func(i int) bool {
		first, _ := classRun(i)
		return first > r
	}) - 1)
	return c, size
}

// skip returns the end of the run from i of characters that are in one class and not in except.
func skip(s string, i int, in, except class) int {
	for i < len(s) {
		if b := s[i]; asciiClasses[b]&in != 0 {
			i++
			continue
		} else if b < utf8.RuneSelf {
			break
		}
		c, size := classAt(s, i)
		if c&in == 0 || c&except != 0 {
			break
		}
		i += size
	}
	return i
}
