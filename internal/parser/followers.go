package parser

import (
	"slices"

	"gasket/internal/dialect"
)

// maxFollowers bounds the row of closers that is looked at.
const maxFollowers = 8

// followers describes the row of closers that begins at a tag inside a value.
type followers struct {
	last rowEnd
	// structural is set if a tag after the first is markup beyond doubt.
	structural bool
	// realCloser is set if the value's own closer is among those after the first.
	realCloser bool
	// nextKeyIsDue is set if the row ends at an argument that the call still lacks.
	nextKeyIsDue bool
}

// rowEnd is what a row of closers ends in.
type rowEnd uint8

const (
	endsInText rowEnd = iota
	endsOutput
	endsInArgument
	endsInCall
	// endsOutermost is the closer of the wrapper, after which nothing is looked at: the engine may have to be stopped there.
	endsOutermost
)

func (p *Parser) followingTags(first *tag) (f followers, result finding) {
	v := &p.call.value
	for end, n := first.End, 0; n < maxFollowers; n++ {
		at, t, result := p.next(end)
		switch {
		case result == undecided:
			return f, undecided
		case at == len(p.buf) || t.cut:
			f.last = endsOutput
			return f, found
		case result == absent:
			return f, found
		}
		// One near miss may follow a sound tag, or come before one. Two in a row are only text that resembles markup.
		isStructure := t.trust >= v.trust && t.sound || first.sound && first.trust >= v.trust && t.trust > spelt
		f.structural = f.structural || isStructure
		if !t.closer {
			return p.endRow(f, &t, isStructure)
		}
		f.realCloser = f.realCloser || t.role == dialect.ValueClose && t.exact && t.trust >= v.trust
		if isStructure && !first.closesCall() && p.isOutermost(&t) {
			f.last = endsOutermost
			return f, found
		}
		end = t.End
	}
	return f, found
}

func (p *Parser) endRow(f followers, t *tag, isStructure bool) (followers, finding) {
	switch {
	case !isStructure:
	case t.opensCall():
		f.last = endsInCall
	case t.opensArgument():
		key, result := p.keyOf(t)
		if result == undecided {
			return f, undecided
		}
		f.last = endsInArgument
		f.nextKeyIsDue = !slices.Contains(p.call.keys, key) && !p.call.isForeignKey(key)
	case t.role == dialect.Noise && t.trust == certain:
		f.last = endsInArgument
	}
	return f, found
}

// isOutermost reports whether t closes all that a call is wrapped in.
func (p *Parser) isOutermost(t *tag) bool {
	return t.role == dialect.WrapClose || t.role == dialect.CallClose && !p.lexicon.hasRole(dialect.WrapOpen)
}

// confirms reports whether the row makes it certain that the value ends at its first tag.
func (f *followers) confirms(closer closerKind, firstIsStructure, cut bool) bool {
	switch {
	case f.last == endsInText:
		return false
	case closer == exactCloser:
		return firstIsStructure
	case f.realCloser || !firstIsStructure && !f.structural:
		return false
	case f.last != endsOutput || !cut:
		return true
	}
	// Had the output gone on, the value might have too.
	return closer == misspelledCloser && firstIsStructure
}
