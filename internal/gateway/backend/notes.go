package backend

// Notes tells a client what gasket did to a reply. It is the member "gasket" of every API, and a healthy reply has none.
// The counts are by reason, under the names that the metrics use.
type Notes struct {
	Repairs       map[string]int `json:"repairs,omitempty"`
	Rewinds       map[string]int `json:"rewinds,omitempty"`
	Guards        map[string]int `json:"guards,omitempty"`
	Failovers     map[string]int `json:"failovers,omitempty"`
	Unconstrained map[string]int `json:"unconstrained,omitempty"`
	// Choices lists those that the counts are of, in a reply that has several.
	Choices []int `json:"choices,omitempty"`
}

// IsEmpty reports whether there is nothing to tell. n may be nil.
func (n *Notes) IsEmpty() bool {
	return n == nil || len(n.Repairs)+len(n.Rewinds)+len(n.Guards)+len(n.Failovers)+len(n.Unconstrained) == 0
}

// Add adds the counts of other.
func (n *Notes) Add(other *Notes) {
	addCounts(&n.Repairs, other.Repairs)
	addCounts(&n.Rewinds, other.Rewinds)
	addCounts(&n.Guards, other.Guards)
	addCounts(&n.Failovers, other.Failovers)
	addCounts(&n.Unconstrained, other.Unconstrained)
}

func addCounts(total *map[string]int, counts map[string]int) {
	for reason, count := range counts {
		if *total == nil {
			*total = map[string]int{}
		}
		(*total)[reason] += count
	}
}
