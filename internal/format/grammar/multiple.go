package grammar

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"gasket/internal/format/grammar/gbnf"
)

// multiples returns those of the numbers that the step divides, or all of them if that takes too many rules.
func (b *builder) multiples(numbers gbnf.Expr, step *big.Rat) gbnf.Expr {
	divisible := b.divisibleBy(step)
	if divisible == nil {
		return numbers
	}
	all, err := b.patternStates(regexpOf(numbers), maxStates)
	if err != nil {
		return numbers
	}
	if expr, ok := b.spellWithin(text{states: b.intersect(all, divisible), guard: noGuard}, b.affordableStates(), false); ok {
		return expr
	}
	return numbers
}

// regexpOf respells a grammar of numbers. A long run of digits loses its bound, which would multiply the states.
func regexpOf(e gbnf.Expr) string {
	var parts []string
	for _, item := range e.Items {
		parts = append(parts, regexpOf(item))
	}
	switch {
	case e.Kind == gbnf.Literal:
		return regexp.QuoteMeta(e.Text)
	case e.Kind == gbnf.Class:
		for _, span := range e.Chars {
			parts = append(parts, fmt.Sprintf(`\x%02x-\x%02x`, span.Low, span.High))
		}
		return "[" + strings.Join(parts, "") + "]"
	case e.Kind == gbnf.Choice:
		return "(?:" + strings.Join(parts, "|") + ")"
	case e.Kind == gbnf.Repetition && e.Max > maxBoundDigits:
		return fmt.Sprintf("(?:%s){%d,}", parts[0], e.Min)
	case e.Kind == gbnf.Repetition:
		return fmt.Sprintf("(?:%s){%d,%d}", parts[0], e.Min, e.Max)
	}
	return strings.Join(parts, "")
}

// divisibleBy returns an automaton that does long division. It allows no exponent, and no more decimals than the step has, or one.
func (b *builder) divisibleBy(step *big.Rat) []gbnf.State {
	decimals, _ := step.FloatPrec()
	divisor := new(big.Rat).Mul(step, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(decimals)), nil))).Num()
	if decimals > maxDigits || divisor.Cmp(big.NewInt(maxStates)) > 0 {
		return nil
	}
	type division struct {
		remainder, decimals int
		hasPoint            bool
	}
	modulus := int(divisor.Int64())
	return explore(b, func(at division, edge func(gbnf.Set, division)) bool {
		if !at.hasPoint {
			edge(gbnf.Chars("-"), at)
			edge(gbnf.Chars("."), division{remainder: at.remainder, hasPoint: true})
		}
		for value := range 10 {
			next := division{(at.remainder*10 + value) % modulus, 0, at.hasPoint}
			if at.hasPoint {
				next.decimals = at.decimals + 1
			}
			if next.decimals <= decimals {
				edge(gbnf.Chars(string(rune('0'+value))), next)
			} else if next.decimals == 1 && value == 0 {
				edge(gbnf.Chars("0"), division{at.remainder, 1, true})
			}
		}
		remainder := at.remainder
		for range decimals - at.decimals {
			remainder = remainder * 10 % modulus
		}
		return remainder == 0
	})
}
