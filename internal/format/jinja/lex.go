package jinja

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEOF tokenKind = iota
	tokenData
	tokenPrintOpen
	tokenBlockOpen
	tokenClose
	tokenName
	tokenString
	tokenNumber
	tokenOperator
)

type token struct {
	kind tokenKind
	text string
	line int
}

type lexer struct {
	source string
	at     int
	line   int
	tokens []token
}

var (
	newlines      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	tagStart      = regexp.MustCompile(`\{[{%#][-+]?`)
	rawStart      = regexp.MustCompile(`^\s*raw\s*(-?)%\}`)
	rawEnd        = regexp.MustCompile(`(\{%[-+]?)\s*endraw\s*([-+]?)%\}`)
	namePattern   = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	indexPattern  = regexp.MustCompile(`^\d+`)
	numberPattern = regexp.MustCompile(`^\d+(_\d+)*(\.\d+(_\d+)*)?([eE][-+]?\d+)?`)
	operatorList  = regexp.MustCompile(`^(//|\*\*|[=!<>]=|[-+*/%~\[\](){}<>=.:|,])`)
)

// isSpace is Python's str.isspace.
func isSpace(c rune) bool { return unicode.IsSpace(c) || c >= 0x1c && c <= 0x1f }

func lex(source string) ([]token, error) {
	l := &lexer{source: strings.TrimSuffix(newlines.Replace(source), "\n"), line: 1}
	for {
		found := tagStart.FindStringIndex(l.rest())
		if found == nil {
			l.emit(tokenData, l.rest(), len(l.rest()))
			l.emit(tokenEOF, "the end of the template", 0)
			return l.tokens, nil
		}
		opener := l.rest()[found[0]:found[1]]
		l.data(found[0], opener)
		l.advance(len(opener))
		var err error
		switch raw := rawStart.FindStringSubmatch(l.rest()); {
		case opener[1] == '#':
			err = l.comment()
		case opener[1] == '{':
			err = l.tag(tokenPrintOpen, "}}")
		case raw != nil:
			err = l.raw(raw)
		default:
			err = l.tag(tokenBlockOpen, "%}")
		}
		if err != nil {
			return nil, err
		}
	}
}

func (l *lexer) rest() string { return l.source[l.at:] }

func (l *lexer) advance(n int) {
	l.line += strings.Count(l.rest()[:n], "\n")
	l.at += n
}

func (l *lexer) emit(kind tokenKind, text string, length int) {
	if kind != tokenData || text != "" {
		l.tokens = append(l.tokens, token{kind, text, l.line})
	}
	l.advance(length)
}

func (l *lexer) errorf(format string, args ...any) error {
	return &Error{l.line, fmt.Sprintf(format, args...)}
}

// data emits the text before a tag, less the space that the tag's opener removes.
func (l *lexer) data(length int, opener string) {
	data := l.rest()[:length]
	switch lineStart := strings.LastIndexByte(data, '\n') + 1; {
	case strings.HasSuffix(opener, "-"):
		data = strings.TrimRightFunc(data, isSpace)
	case len(opener) > 2 || opener == "{{":
	case lineStart == 0 && l.at > 0 && l.source[l.at-1] != '\n':
	case strings.TrimLeftFunc(data[lineStart:], isSpace) == "":
		data = data[:lineStart]
	}
	l.emit(tokenData, data, length)
}

func (l *lexer) skipSpace() { l.advance(len(l.rest()) - len(strings.TrimLeftFunc(l.rest(), isSpace))) }

// trimAfter skips the space that a closer with this sign removes.
func (l *lexer) trimAfter(sign string, block bool) {
	if sign == "-" {
		l.skipSpace()
	} else if block && sign != "+" && strings.HasPrefix(l.rest(), "\n") {
		l.advance(1)
	}
}

func (l *lexer) comment() error {
	inside, _, closed := strings.Cut(l.rest(), "#}")
	if !closed {
		return l.errorf("a comment is not closed")
	}
	l.advance(len(inside) + 2)
	l.trimAfter(inside[max(len(inside)-1, 0):], true)
	return nil
}

func (l *lexer) raw(start []string) error {
	l.advance(len(start[0]))
	l.trimAfter(start[1], false)
	rest := l.rest()
	end := rawEnd.FindStringSubmatchIndex(rest)
	if end == nil {
		return l.errorf("a raw block is not closed")
	}
	l.data(end[0], rest[end[2]:end[3]])
	l.advance(end[1] - end[0])
	l.trimAfter(rest[end[4]:end[5]], true)
	return nil
}

func (l *lexer) tag(kind tokenKind, closer string) error {
	l.emit(kind, "a tag", 0)
	for braces := 0; ; {
		l.skipSpace()
		for _, sign := range []string{"", "-", "+"} {
			if braces == 0 && strings.HasPrefix(l.rest(), sign+closer) {
				l.emit(tokenClose, closer, len(sign+closer))
				l.trimAfter(sign, kind == tokenBlockOpen)
				return nil
			}
		}
		if strings.HasPrefix(l.rest(), "{") {
			braces++
		} else if strings.HasPrefix(l.rest(), "}") {
			braces--
		}
		if err := l.word(); err != nil {
			return err
		}
	}
}

func (l *lexer) word() error {
	rest := l.rest()
	if rest == "" {
		return l.errorf("a tag is not closed")
	}
	if rest[0] == '"' || rest[0] == '\'' {
		return l.quoted()
	}
	number := numberPattern
	if l.source[l.at-1] == '.' {
		number = indexPattern // a.0.1 holds no float
	}
	kinds := [...]tokenKind{tokenName, tokenOperator, tokenNumber}
	for i, pattern := range [...]*regexp.Regexp{namePattern, operatorList, number} {
		if word := pattern.FindString(rest); word != "" {
			l.emit(kinds[i], word, len(word))
			return nil
		}
	}
	c, _ := utf8.DecodeRuneInString(rest)
	return l.errorf("unexpected character %q", c)
}

func (l *lexer) quoted() error {
	rest := l.rest()
	var value []byte
	for i := 1; i < len(rest); i++ {
		switch c := rest[i]; {
		case c == rest[0]:
			l.emit(tokenString, string(value), i+1)
			return nil
		case c != '\\' || i+1 == len(rest):
			value = append(value, c)
		default:
			meaning, length, ok := unescape(rest[i+1:])
			if !ok {
				return l.errorf("a string has a bad or unsupported escape")
			}
			value = append(value, meaning...)
			i += length
		}
	}
	return l.errorf("a string is not closed")
}

// unescape reads what follows a backslash, as Python does.
func unescape(s string) (meaning string, length int, ok bool) {
	if i := strings.IndexByte(`abfnrtv\'"`, s[0]); i >= 0 {
		return "\a\b\f\n\r\t\v\\'\""[i : i+1], 1, true
	}
	if i := strings.IndexByte("xuU", s[0]); i >= 0 {
		end := 1 + 2<<i
		code, err := strconv.ParseUint(s[1:min(end, len(s))], 16, 31)
		return string(rune(code)), end, err == nil && end <= len(s)
	}
	code := rune(0)
	for ; length < min(3, len(s)) && s[length] >= '0' && s[length] <= '7'; length++ {
		code = code*8 + rune(s[length]-'0')
	}
	switch {
	case length > 0:
		return string(code), length, true
	case s[0] == '\n':
		return "", 1, true
	}
	return `\`, 0, s[0] != 'N'
}
