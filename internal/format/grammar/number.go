package grammar

import (
	"math/big"
	"strings"

	"gasket/internal/format/grammar/gbnf"
	"gasket/internal/format/schema"
)

// maxDigits bounds each part of a number, so that a model cannot loop on digits.
const maxDigits = 40

// maxBoundDigits is the longest whole part of a bound that is enforced.
const maxBoundDigits = 30

var (
	digit    = digitIn('0', '9')
	fraction = gbnf.Seq(gbnf.Text("."), gbnf.Repeat(digit, 1, maxDigits))
	exponent = gbnf.Seq(gbnf.OneOf(gbnf.Chars("eE")), gbnf.Optional(gbnf.OneOf(gbnf.Chars("+-"))), gbnf.Repeat(digit, 1, 3))
	one      = big.NewInt(1)
)

func digitIn(low, high byte) gbnf.Expr {
	return gbnf.OneOf(gbnf.Set{{Low: rune(low), High: rune(high)}})
}

// number returns the numbers between two bounds. With a bound, they have no exponent.
func number(least, most schema.Bound, fractions bool) gbnf.Expr {
	least, most = writable(least), writable(most)
	if least.Value == nil && most.Value == nil {
		whole := gbnf.Seq(gbnf.Optional(gbnf.Text("-")), gbnf.Alt(naturals(new(big.Int), nil)...))
		if fractions {
			return gbnf.Seq(whole, gbnf.Optional(fraction), gbnf.Optional(exponent))
		}
		return whole
	}
	options := magnitudes(least, most, false, fractions)
	if negatives := magnitudes(negated(most), negated(least), true, fractions); negatives != nil {
		options = append(options, gbnf.Seq(gbnf.Text("-"), gbnf.Alt(negatives...)))
	}
	if options == nil {
		return number(schema.Bound{}, schema.Bound{}, fractions)
	}
	return gbnf.Alt(options...)
}

func writable(bound schema.Bound) schema.Bound {
	if bound.Value != nil && len(new(big.Rat).Abs(bound.Value).FloatString(0)) > maxBoundDigits {
		return schema.Bound{}
	}
	return bound
}

func negated(bound schema.Bound) schema.Bound {
	if bound.Value != nil {
		bound.Value = new(big.Rat).Neg(bound.Value)
	}
	return bound
}

// magnitudes returns the alternatives for the numbers between the bounds that need no sign.
func magnitudes(least, most schema.Bound, withoutZero, fractions bool) []gbnf.Expr {
	if least.Value == nil || least.Value.Sign() < 0 || least.Value.Sign() == 0 && withoutZero {
		least = schema.Bound{Value: new(big.Rat), Exclusive: withoutZero}
	}
	if most.Value != nil && most.Value.Cmp(least.Value) < 0 {
		return nil
	}
	var options []gbnf.Expr
	add := func(wholes []gbnf.Expr, low, high *decimals) {
		mayEnd, digits := decimalsBetween(low, high)
		var tails []gbnf.Expr
		if mayEnd {
			tails = append(tails, gbnf.Expr{})
		}
		if fractions && digits != nil {
			tails = append(tails, gbnf.Seq(gbnf.Text("."), gbnf.Alt(digits...)))
		}
		if wholes != nil && tails != nil {
			options = append(options, gbnf.Seq(gbnf.Alt(wholes...), gbnf.Alt(tails...)))
		}
	}
	first, low := split(least)
	last, high := split(most)
	if last != nil && first.Cmp(last) == 0 {
		add(naturals(first, first), low, high)
		return options
	}
	add(naturals(first, first), low, nil)
	if last != nil {
		add(naturals(last, last), nil, high)
		last.Sub(last, one)
	}
	add(naturals(first.Add(first, one), last), nil, nil)
	return options
}

// decimals is a bound on the digits after the point. They end with no zero. A nil one is no bound.
type decimals struct {
	digits    string
	exclusive bool
}

// split takes a bound that is not negative.
func split(bound schema.Bound) (*big.Int, *decimals) {
	if bound.Value == nil {
		return nil, nil
	}
	whole, digits, _ := strings.Cut(bound.Value.FloatString(maxDigits), ".")
	n, _ := new(big.Int).SetString(whole, 10)
	return n, &decimals{strings.TrimRight(digits, "0"), bound.Exclusive}
}

// next returns the bound's first digit, and the bound on what follows that.
func (d *decimals) next() (byte, *decimals) {
	if d.digits == "" {
		return '0', d
	}
	return d.digits[0], &decimals{d.digits[1:], d.exclusive}
}

// decimalsBetween returns whether a number may end here, and the alternatives for one or more further digits.
func decimalsBetween(low, high *decimals) (mayEnd bool, options []gbnf.Expr) {
	if low != nil && *low == (decimals{}) {
		low = nil
	}
	zero := gbnf.Text("0")
	switch {
	case high != nil && high.digits == "" && (high.exclusive || low != nil):
		return false, nil
	case high != nil && high.digits == "":
		return true, []gbnf.Expr{gbnf.Repeat(zero, 1, maxDigits)}
	case high == nil && low == nil:
		return true, []gbnf.Expr{gbnf.Repeat(digit, 1, maxDigits)}
	case high == nil && low.digits == "":
		return false, []gbnf.Expr{gbnf.Seq(gbnf.Repeat(zero, 0, maxDigits), digitIn('1', '9'), gbnf.Repeat(digit, 0, maxDigits))}
	}
	add := func(from, to byte, low, high *decimals) {
		mayEnd, rest := decimalsBetween(low, high)
		if mayEnd {
			rest = append(rest, gbnf.Expr{})
		}
		if from <= to && rest != nil {
			options = append(options, gbnf.Seq(digitIn(from, to), gbnf.Alt(rest...)))
		}
	}
	from, to := byte('0'-1), byte('9'+1)
	mayEnd = low == nil
	if low != nil {
		from, low = low.next()
	}
	if high != nil {
		to, high = high.next()
	}
	if from == to {
		add(from, to, low, high)
		return mayEnd, options
	}
	if low != nil {
		add(from, from, low, nil)
	}
	if high != nil {
		add(to, to, nil, high)
	}
	add(from+1, to-1, nil, nil)
	return mayEnd, options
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
