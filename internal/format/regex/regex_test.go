package regex

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func plenty(t *testing.T) *Meter { return NewMeter(t.Context(), math.MaxInt32) }

func TestMatchAgreesWithRegexp(t *testing.T) {
	parts := strings.Fields(`a b é K . \n \pL [^a] [a-c] \d ^ $ \b \B (?i) (?m) (?s) | * + ? *? {2} {0,2} ( ) (?: (a|) \x{FFFD}`)
	chars := []string{"a", "b", "A", "é", "É", "k", "\u212a", "1", " ", "\n", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	some := func(of []string) (text string) {
		for range random.IntN(7) {
			text += of[random.IntN(len(of))]
		}
		return text
	}
	for range 5000 {
		text := some(parts)
		want, wantErr := regexp.Compile(text)
		program, err := Compile(text, plenty(t))
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("%q: got %v, want %v", text, err, wantErr)
		}
		for i := 0; err == nil && i < 10; i++ {
			if value := some(chars); program.Match(value, plenty(t)) != want.MatchString(value) {
				t.Fatalf("%q on %q: want %v", text, value, want.MatchString(value))
			}
		}
	}
}

func TestCostlyExpressionsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"repetition":    "(?:" + strings.Repeat("ab", 1000) + "){1000}",
		"classes":       strings.Repeat(`\pL`, 10_000),
		"folded ranges": "(?i)" + strings.Repeat(`[B-\x{1E942}]`, 200),
	} {
		if _, err := Compile(text, NewMeter(t.Context(), 4_000_000)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestACachedProgramCostsTheSame(t *testing.T) {
	a, b := plenty(t), plenty(t)
	first, _ := Compile(`cached\pL{1,900}`, a)
	if second, err := Compile(`cached\pL{1,900}`, b); err != nil || first != second || a.Left() != b.Left() {
		t.Errorf("%v, with %d and %d steps left", err, a.Left(), b.Left())
	}
}

func TestAMatchStopsWithItsMeter(t *testing.T) {
	program, _ := Compile(`\pL{1,900}!`, plenty(t))
	text := strings.Repeat("a", 2000) + "!"
	if meter := NewMeter(t.Context(), 10_000); program.Match(text, meter) || meter.Left() < -4000 || !program.Match(text, plenty(t)) {
		t.Errorf("%d steps are left", meter.Left())
	}
	ctx, cancel := context.WithCancel(t.Context())
	if cancel(); program.Match(text, NewMeter(ctx, math.MaxInt32)) {
		t.Error("it went on after its context")
	}
}
