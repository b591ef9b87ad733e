// Package loop says whether a stream of tokens, or of calls, is going round. docs/loops.md gives the method.
package loop

const (
	// levels is how many nested runs a Guard follows. The first finds what adds nothing to the stream, the second what
	// adds nothing to the first (a third round), and the last a loop that begins in the middle of an honest copy.
	levels = 3

	// A cycle must complete this percentage of its third round. A draft of code may be revised near its end.
	thirdRoundOfProse, thirdRoundOfCode = 50, 95
	// shortestThirdRound keeps a few repeated lines from passing for one.
	shortestThirdRound = 300
)

// patience is the number of tokens that may add nothing new, by what they are.
type patience struct{ text, wordless, grid int }

// Guard watches one stream of tokens. It is not safe for concurrent use.
type Guard struct {
	patience patience
	// loose is set where prose that only varies earlier prose counts as nothing new.
	loose bool

	total   tally
	piece   piece
	pieces  pieceTable
	phrases phrases
	runs    [levels]run
	fired   bool
}

// NewReasoning returns a guard for reasoning, where a false alarm costs only some thought.
// It catches cycles that shuffle or drift as well as exact ones.
func NewReasoning() *Guard {
	return &Guard{patience: patience{text: 900, wordless: 1400, grid: 8000}, loose: true}
}

// NewAnswer returns a guard for an answer or a call's arguments, where a false alarm destroys work.
// It fires only after 8,000 tokens without one new line or sentence.
func NewAnswer() *Guard {
	return &Guard{patience: patience{text: 8000, wordless: 8000, grid: 32000}}
}

// Add takes the next token and its bytes, which it does not keep. It returns true from the moment of a loop on.
func (g *Guard) Add(id int32, text []byte) bool {
	if g.piece.endsBefore(text) {
		g.endPiece()
	}
	token := classify(text)
	g.total.add(token)
	g.piece.add(id, token, text)
	if g.loose {
		g.phrases.add(text, g.total.tokens, &g.runs)
	}
	switch {
	case (token.class&newline != 0 || g.piece.fullStop) && g.piece.letters > 0:
		g.endPiece()
	case g.piece.sampled():
		g.judge(g.pieces.swap(scramble(g.piece.recent), g.total.tokens))
	case g.piece.unjudged >= longestUnjudged:
		// Only a short cycle goes this long with no sample.
		g.judge(g.total.tokens)
	}
	return g.fired
}

func (g *Guard) endPiece() {
	g.judge(g.pieces.swap(g.piece.whole, g.total.tokens))
	g.piece.restart()
}

// judge accounts for the tokens since the last verdict. seenAt is where their piece last stood, or never.
func (g *Guard) judge(seenAt int) {
	prose := g.loose && g.piece.isProse()
	since := 0
	for level := range g.runs {
		r := &g.runs[level]
		step := step{tokens: g.piece.unjudged, prose: prose}
		if seenAt < since {
			step.credit, step.fresh = g.novelty(level, prose)
		}
		// A run lies within the one before it.
		if !r.advance(step) || r.start.tokens < since {
			*r = run{start: g.total}
		}
		since = r.start.tokens
	}
	g.piece.unjudged = 0
	g.phrases.settle()
	for level := range levels - 1 {
		g.fired = g.fired || g.goesRound(&g.runs[level], &g.runs[level+1])
	}
}

// novelty weighs tokens whose piece is new. fresh says that they are more than a variation on old prose.
func (g *Guard) novelty(level int, prose bool) (credit int, fresh bool) {
	tokens, numbers := g.piece.unjudged, &g.phrases.numbers
	switch {
	case prose && numbers.surprising && numbers.count > 1:
		return tokens * tokenCredit, true
	case prose:
		unseen := g.phrases.unseen(level, tokens)
		if numbers.surprising {
			unseen += 2
		}
		return unseen * tokenCredit, unseen*2 > tokens
	case g.piece.symbols > 0 || g.piece.letters == 0:
		return tokens * tokenCredit, true
	}
	// A label such as "Attempt 7:" neither extends a run of prose nor ends it.
	return tokens, true
}

// goesRound reports whether the outer run is too long, and has itself stopped adding anything.
func (g *Guard) goesRound(outer, inner *run) bool {
	length := g.total.tokens - outer.start.tokens
	if length < g.patience.text {
		return false
	}
	secondRound, thirdSoFar := inner.start.tokens-outer.start.tokens, g.total.tokens-inner.start.tokens
	share := thirdRoundOfCode
	if outer.proseLead > 0 {
		share = thirdRoundOfProse
	}
	return thirdSoFar >= max(shortestThirdRound, secondRound*share/100) && inner.debt*4 >= thirdSoFar &&
		length >= g.patience.with(g.total.since(outer.start))
}

func (p patience) with(t tally) int {
	switch {
	case t.words*50 > t.tokens:
		return p.text
	case t.numbers*5 >= t.tokens && (t.tokens-t.numbers)*256 >= t.tokens:
		return p.grid
	}
	return p.wordless
}

// tokenCredit is the number of tokens that a new one pays for.
const tokenCredit = 4

// run is a stretch of the stream that adds next to nothing.
type run struct {
	start tally
	// debt grows with every token and shrinks with what is new. The run ends when it is paid.
	debt int
	// proseLead is the number of tokens of prose less that of code and data.
	proseLead int
}

type step struct {
	tokens, credit int
	prose, fresh   bool
}

// advance reports whether the run goes on.
func (r *run) advance(s step) bool {
	// In code and data, one changed line is progress.
	if s.fresh && r.proseLead <= 0 {
		return false
	}
	if s.prose {
		r.proseLead += s.tokens
	} else {
		r.proseLead -= s.tokens
	}
	r.debt += s.tokens - s.credit
	return r.debt > 0
}

// tally counts tokens by kind.
type tally struct{ tokens, words, numbers int }

func (t *tally) add(token token) {
	t.tokens++
	if token.letters > 1 || token.class&operator != 0 {
		t.words++
	}
	if token.digits > 0 {
		t.numbers++
	}
}

func (t tally) since(start tally) tally {
	return tally{t.tokens - start.tokens, t.words - start.words, t.numbers - start.numbers}
}
