package bpe

import (
	"regexp"
	"strings"
)

// ordinaryText matches the added tokens that stand for what people write: white space, words,
// and the HTML tags of Gemma's vocabulary. Any other might mean something to a chat format.
var ordinaryText = regexp.MustCompile(`^(?:[\s\pZ▁\pL\pM\pN]+|</?(?:` +
	`a|b|bbox|blockquote|body|caption|code|div|em|footer|h[1-6]|html|i|iframe|img|li|s|span|` +
	`strong|sub|sup|table|tbody|td|tfoot|th|thead|tr|u|ul)>)$`)

func (token AddedToken) isControl() bool {
	return token.Special || !ordinaryText.MatchString(token.Text)
}

// matcher finds added tokens in text: the leftmost, and there the longest. Its zero value finds none.
type matcher struct {
	// roots has the node for each first byte. Node 0 is unused, so 0 means no node.
	roots [256]int32
	nodes []trieNode
	// firsts lists the bytes that begin a token.
	firsts []byte
}

type trieNode struct {
	label          byte
	child, sibling int32
	id             int32
}

func (m *matcher) add(text string, id int32) {
	if m.nodes == nil {
		m.nodes = make([]trieNode, 1)
	}
	if m.roots[text[0]] == 0 {
		m.roots[text[0]] = m.newNode(text[0], 0)
		m.firsts = append(m.firsts, text[0])
	}
	node := m.roots[text[0]]
	for i := 1; i < len(text); i++ {
		next := m.child(node, text[i])
		if next == 0 {
			next = m.newNode(text[i], m.nodes[node].child)
			m.nodes[node].child = next
		}
		node = next
	}
	m.nodes[node].id = id
}

func (m *matcher) newNode(label byte, sibling int32) int32 {
	m.nodes = append(m.nodes, trieNode{label: label, sibling: sibling, id: none})
	return int32(len(m.nodes) - 1)
}

func (m *matcher) child(node int32, label byte) int32 {
	node = m.nodes[node].child
	for node != 0 && m.nodes[node].label != label {
		node = m.nodes[node].sibling
	}
	return node
}

// longest returns the longest token that begins s, or none.
func (m *matcher) longest(s string) (size int, id int32) {
	id = none
	if s == "" {
		return 0, id
	}
	for i, node := 1, m.roots[s[0]]; node != 0; i++ {
		if m.nodes[node].id != none {
			size, id = i, m.nodes[node].id
		}
		if i == len(s) {
			break
		}
		node = m.child(node, s[i])
	}
	return size, id
}

// find returns the first token in s at or after from, or none.
func (m *matcher) find(s string, from int) (start, end int, id int32) {
	for i := m.candidate(s, from); i < len(s); i = m.candidate(s, i+1) {
		if size, id := m.longest(s[i:]); id != none {
			return i, i + size, id
		}
	}
	return 0, 0, none
}

// candidate returns the first place at or after i where a token might begin, or len(s).
func (m *matcher) candidate(s string, i int) int {
	// A search for one byte is fast enough to be made a few times. The window keeps one for a rare byte from being repeated at length.
	const fewFirsts, window = 4, 512
	for len(m.firsts) <= fewFirsts && i < len(s) {
		before := s[i:min(i+window, len(s))]
		for _, first := range m.firsts {
			if at := strings.IndexByte(before, first); at >= 0 {
				before = before[:at]
			}
		}
		if i += len(before); len(before) < window {
			return i
		}
	}
	for i < len(s) && m.roots[s[i]] == 0 {
		i++
	}
	return i
}
