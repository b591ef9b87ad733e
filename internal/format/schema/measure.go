package schema

import (
	"bytes"
	"fmt"
)

// Measure returns an error if writing out each $ref would make the schema larger than the limit.
// Definitions that refer to each other in a circle are written out once.
func Measure(raw []byte, limits Limits) error {
	if !bytes.Contains(raw, []byte(`"$ref"`)) {
		return nil
	}
	g := newGraph(raw, limits, false)
	if g.root == nil {
		return nil
	}
	m := measurer{limit: g.limit, open: map[*Node]int{}, sizes: map[*Node]int{}}
	if size, _ := m.measure(g.root); size > g.limit || g.oversized {
		return fmt.Errorf("the schema expands through $ref to more than %d subschemas or %d levels", g.limit, maxDepth)
	}
	return nil
}

// measurer finds the circles as Tarjan's algorithm does.
type measurer struct {
	limit int
	stack []*Node
	// open has the place in stack of each node whose circle is not yet complete.
	open  map[*Node]int
	sizes map[*Node]int
}

// measure also returns the lowest place in the stack that the node leads back to.
func (m *measurer) measure(node *Node) (size, lowest int) {
	if place, ok := m.open[node]; ok {
		return 0, place
	}
	place := len(m.stack)
	if size, ok := m.sizes[node]; ok {
		return size, place
	}
	m.stack, m.open[node] = append(m.stack, node), place
	size, lowest = 1, place
	for _, child := range node.children {
		childSize, childLowest := m.measure(child)
		size, lowest = min(size+childSize, m.limit+1), min(lowest, childLowest)
	}
	if lowest == place {
		for _, member := range m.stack[place:] {
			delete(m.open, member)
			m.sizes[member] = size
		}
		m.stack = m.stack[:place]
	}
	return size, lowest
}
