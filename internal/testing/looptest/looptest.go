// Package looptest writes healthy outputs that look like loops. No guard may stop them.
package looptest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Join returns so many rows, one after the other.
func Join(count int, row func(i int) string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(row(i))
	}
	return text.String()
}

type picker struct{ *rand.Rand }

func newPicker() picker { return picker{rand.New(rand.NewPCG(1, 2))} }

func (p picker) pick(options ...string) string { return options[p.IntN(len(options))] }

// Work returns reasoning that takes many like steps, which differ only by a number or a name.
func Work() map[string]string {
	p, x, y := newPicker(), 0, 0
	name := func(i int) string { return string([]byte{'a' + byte(i%26), 'a' + byte(i/26)}) + "rin" }
	return map[string]string{
		"tracking a position": Join(400, func(int) string {
			move := p.IntN(4)
			x, y = x+[]int{0, 0, -1, 1}[move], y+[]int{1, -1, 0, 0}[move]
			return fmt.Sprintf("We move %s, so the position is now (%d, %d).\n", []string{"up", "down", "left", "right"}[move], x, y)
		}),
		"grading 100 answers": Join(100, func(i int) string {
			return fmt.Sprintf("Answer %d matches the key, so it is correct and gets the full point.\n", i+1)
		}),
		"grading in a numbered list": Join(100, func(i int) string {
			return fmt.Sprintf("%d. The answer matches the key, so it is correct and gets the full point.\n", i+1)
		}),
		"checking 70 files": Join(70, func(i int) string {
			return fmt.Sprintf("Checking src/%s.go for the old import. It does not have it, so no change is needed.\n", name(i))
		}),
		"a roll call": Join(500, func(i int) string { return fmt.Sprintf("Is %s on the list? Yes, so we go on. ", name(i)) }),
		"old sentences in new lines": Join(600, func(i int) string {
			return fmt.Sprintf("Row %d. Column %d. It is empty.\n", i%25, i/25)
		}),
		"trying divisors":     Join(600, func(i int) string { return fmt.Sprintf("%d does not divide it. ", i+2) }),
		"checking in Chinese": Join(500, func(i int) string { return fmt.Sprintf("检查第%d个文件。没有问题。", i+1) }),
	}
}

// Data returns answers and arguments that are a few lines in no order. Each is longer than a cycle may be.
func Data() map[string]string {
	p := newPicker()
	return map[string]string{
		"500 labelled JSON records": "[\n" + Join(500, func(int) string {
			return fmt.Sprintf("  {\n    \"label\": %q,\n    \"language\": \"en\",\n    \"reviewed\": %s\n  },\n", p.pick("positive", "negative", "neutral"), p.pick("true", "false"))
		}) + "  null\n]",
		"2,000 rows of categorical CSV": "colour,size,sold\n" + Join(2000, func(int) string {
			return p.pick("red", "green", "blue") + "," + p.pick("small", "large") + "," + p.pick("yes", "no") + "\n"
		}),
		"a rare class": Join(5000, func(int) string {
			if p.IntN(300) == 0 {
				return "spam\n"
			}
			return "ham\n"
		}) + "spam",
		"an answer key": Join(2500, func(i int) string { return fmt.Sprintf("%d. %s\n", i+1, p.pick("True", "False")) }),
	}
}
