package grammar

import (
	"math/big"
	"strings"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

// maxDigits bounds each part of a number, so that a model cannot loop on digits.
const maxDigits = 40

var (
	digit    = digitIn('0', '9')
	fraction = gbnf.Seq(gbnf.Text("."), gbnf.Repeat(digit, 1, maxDigits))
	exponent = gbnf.Seq(gbnf.OneOf(gbnf.Chars("eE")), gbnf.Optional(gbnf.OneOf(gbnf.Chars("+-"))), gbnf.Repeat(digit, 1, 3))
	one      = big.NewInt(1)
)

func digitIn(low, high byte) gbnf.Expr {
	return gbnf.OneOf(gbnf.Set{{Low: rune(low), High: rune(high)}})
}

// number returns the integers between two bounds, and with fractions each unit interval that the range touches.
func number(least, most schema.Bound, fractions bool) gbnf.Expr {
	if least.Value == nil && most.Value == nil {
		whole := gbnf.Seq(gbnf.Optional(gbnf.Text("-")), gbnf.Alt(naturals(new(big.Int), nil)...))
		if fractions {
			return gbnf.Seq(whole, gbnf.Optional(fraction), gbnf.Optional(exponent))
		}
		return whole
	}
	low, lowUnit := inside(least, +1)
	high, highUnit := inside(most, -1)
	var options []gbnf.Expr
	add := func(sign string, magnitudes []gbnf.Expr, suffix gbnf.Expr) {
		if len(magnitudes) > 0 {
			options = append(options, gbnf.Seq(gbnf.Text(sign), gbnf.Alt(magnitudes...), suffix))
		}
	}
	var point gbnf.Expr
	if fractions {
		point = gbnf.Optional(gbnf.Text(".0"))
		add("", naturals(atLeast(lowUnit, 0), shifted(highUnit, +1)), fraction)
		add("-", naturals(atLeast(negated(highUnit), 0), shifted(lowUnit, -1)), fraction)
	}
	add("", naturals(atLeast(low, 0), high), point)
	add("-", naturals(atLeast(negated(high), 1), negated(low)), point)
	if options == nil {
		return number(schema.Bound{}, schema.Bound{}, fractions)
	}
	return gbnf.Alt(options...)
}

// inside returns the outermost integer within a bound, and the nearest integer on or beyond it.
// inward is +1 for a lower bound and -1 for an upper. Both results are nil if there is no bound.
func inside(bound schema.Bound, inward int64) (within, beyond *big.Int) {
	const maxBits = 100
	if bound.Value == nil || bound.Value.Num().BitLen()-bound.Value.Denom().BitLen() > maxBits {
		return nil, nil
	}
	beyond = new(big.Int).Div(bound.Value.Num(), bound.Value.Denom())
	if inward < 0 && !bound.Value.IsInt() {
		beyond.Add(beyond, one)
	}
	if bound.Value.IsInt() && !bound.Exclusive {
		return beyond, beyond
	}
	return new(big.Int).Add(beyond, big.NewInt(inward)), beyond
}

// shifted returns sign*n - 1: the last whole part of the fractions on that side of zero.
func shifted(n *big.Int, sign int64) *big.Int {
	if n == nil {
		return nil
	}
	result := new(big.Int).Mul(n, big.NewInt(sign))
	return result.Sub(result, one)
}

func negated(n *big.Int) *big.Int {
	if n == nil {
		return nil
	}
	return new(big.Int).Neg(n)
}

func atLeast(n *big.Int, least int64) *big.Int {
	if n == nil || n.Cmp(big.NewInt(least)) < 0 {
		return big.NewInt(least)
	}
	return n
}

// naturals returns the alternatives for the numbers from low to high. A nil high is no bound.
func naturals(low, high *big.Int) []gbnf.Expr {
	from, to := low.String(), strings.Repeat("9", maxDigits)
	if high != nil {
		if to = high.String(); high.Cmp(low) < 0 {
			return nil
		}
	}
	if len(from) == len(to) {
		return []gbnf.Expr{digitsBetween(from, to)}
	}
	options := []gbnf.Expr{digitsBetween(from, strings.Repeat("9", len(from)))}
	longest := len(to)
	if strings.Trim(to, "9") != "" {
		longest--
		options = append(options, digitsBetween("1"+strings.Repeat("0", longest), to))
	}
	if longest > len(from) {
		options = append(options, gbnf.Seq(digitIn('1', '9'), gbnf.Repeat(digit, len(from), longest-1)))
	}
	return options
}

// digitsBetween takes two numbers of the same length.
func digitsBetween(from, to string) gbnf.Expr {
	if from == to {
		return gbnf.Text(from)
	}
	if from[0] == to[0] {
		return gbnf.Seq(gbnf.Text(from[:1]), digitsBetween(from[1:], to[1:]))
	}
	rest := len(from) - 1
	low, high := from[0], to[0]
	var options []gbnf.Expr
	if strings.Trim(from[1:], "0") != "" {
		options, low = append(options, digitsBetween(from, from[:1]+strings.Repeat("9", rest))), low+1
	}
	if strings.Trim(to[1:], "9") != "" {
		options, high = append(options, digitsBetween(to[:1]+strings.Repeat("0", rest), to)), high-1
	}
	if low <= high {
		options = append(options, gbnf.Seq(digitIn(low, high), gbnf.Repeat(digit, rest, rest)))
	}
	return gbnf.Alt(options...)
}
