// Package escape keeps untrusted text from being read as anything but text.
package escape

import (
	"strconv"
	"strings"
	"unicode"
)

// Terminal spells out whatever could move the cursor, start a new line or reorder the text.
func Terminal(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Markdown makes text safe inside a table cell, or after other words on a line.
func Markdown(text string) string {
	runes := []rune(Terminal(text))
	inWord := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	var out strings.Builder
	for i, r := range runes {
		// An underscore inside a word is no emphasis, and model names are full of them.
		if strings.ContainsRune("\\`*[]<>|&~$", r) || r == '_' && (!inWord(i-1) || !inWord(i+1)) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// Cell keeps a spreadsheet from running a CSV field as a formula.
func Cell(text string) string {
	text = Terminal(text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}

// Shell quotes text as one word for a POSIX shell.
func Shell(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Excerpt shortens text to at most limit characters and a mark.
func Excerpt(text string, limit int) string {
	for at := range text {
		if limit == 0 {
			return text[:at] + "…"
		}
		limit--
	}
	return text
}
