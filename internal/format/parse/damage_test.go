package parse_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gasket/chat"
	"gasket/internal/format/parse"
	"gasket/internal/format/spec"
	"gasket/internal/testing/parsertest"
)

var markerPattern = parsertest.Markers

// damages each spoil one marker.
var damages = map[string]func(marker string, random *rand.Rand) string{
	"dropped": func(string, *rand.Rand) string { return "" },
	"doubled": func(marker string, _ *rand.Rand) string { return marker + marker },
	"misspelled": func(marker string, random *rand.Rand) string {
		word := regexp.MustCompile(`[a-z_]{3,}`).FindStringIndex(marker)
		if word == nil {
			return marker
		}
		at := word[0] + 1 + random.IntN(word[1]-word[0]-1)
		return marker[:at] + []string{"", "x", marker[at:at+1] + marker[at:at+1]}[random.IntN(3)] + marker[at+1:]
	},
	"cut": func(marker string, random *rand.Rand) string {
		letters := []rune(marker)
		return string(letters[:1+random.IntN(len(letters)-1)])
	},
}

func TestDamagedMarkersNeverLeakOrChangeACall(t *testing.T) {
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		failures := 0
		for seed := range *moreDamage {
			random := rand.New(rand.NewPCG(seed, 2))
			m := randomMessage(d, random, false)
			output := d.Write(m)
			for _, at := range markerPattern.FindAllStringIndex(output, -1) {
				for _, how := range []string{"dropped", "doubled", "misspelled", "cut"} {
					damaged := output[:at[0]] + damages[how](output[at[0]:at[1]], random) + output[at[1]:]
					got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, damaged, false)
					if problem := damageProblem(d, got, m); problem != "" {
						near := damaged[max(0, at[0]-30):min(len(damaged), at[1]+30)]
						t.Errorf("seed %d, %s %s in %q: %s", seed, output[at[0]:at[1]], how, near, problem)
						if failures++; failures == 3 {
							return
						}
					}
				}
			}
		}
	})
}

var moreDamage = flag.Uint64("damage", 10, "the number of outputs of each dialect to damage")

func damageProblem(d *spec.Dialect, got parse.Result, m chat.Message) string {
	if leak := exactLeak(d, got); leak != "" {
		return fmt.Sprintf("%q leaks", leak)
	}
	left := m.Calls
	for _, call := range got.Calls {
		i := slices.IndexFunc(left, func(written chat.Call) bool { return sameCall(call, written) })
		if i < 0 {
			return fmt.Sprintf("the model did not write %.200s", call.Name+call.Arguments)
		}
		left = left[i+1:]
	}
	return ""
}

// slips returns the marker with each character lost, doubled or set apart, and closed early at each.
// A doubled bracket is left out: it reads as part of a value.
func slips(marker string) (spoilt []string) {
	for i, r := range marker {
		before, after := marker[:i], marker[i+len(string(r)):]
		spoilt = append(spoilt, before+after)
		if i > 0 {
			spoilt = append(spoilt, before+" "+marker[i:], before+">")
		}
		if r != '<' && r != '>' && (i > 0 || r != ']') {
			spoilt = append(spoilt, before+string(r)+marker[i:])
		}
	}
	return spoilt
}

// A slip in a name or key makes another name or key, which is delivered as written.
func TestNoSlipInAMarkerChangesAValue(t *testing.T) {
	m := chat.Message{Reasoning: "Hm.", Content: "Saving.", Calls: []chat.Call{
		{Name: "save_page", Arguments: `{"path":"a.md","text":"alpha beta","copies":3}`}, {Name: "run_shell", Arguments: `{"line":"ls"}`},
	}}
	eachDialect(t, func(t *testing.T, d *spec.Dialect) {
		output := d.Write(sayable(d, m))
		for _, at := range markerPattern.FindAllStringIndex(output, -1) {
			for _, slip := range slips(output[at[0]:at[1]]) {
				got := parse.Parse(parse.Options{Dialect: d, Tools: contractTools}, []byte(output[:at[0]]+slip+output[at[1]:]), false, 0)
				for _, call := range got.Calls {
					if values := valuesOf(t, call); values != "3, a.md, alpha beta" && values != "ls" {
						t.Errorf("%s gives %s", slip, call.Arguments)
					}
				}
			}
		}
	})
}

func valuesOf(t *testing.T, call chat.Call) string {
	var arguments map[string]jsontext.Value
	if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
		t.Fatal(err)
	}
	var values []string
	for _, value := range arguments {
		values = append(values, strings.Trim(string(value), `"`))
	}
	slices.Sort(values)
	return strings.Join(values, ", ")
}

func TestAValueWithNoCloserKeepsATagThatItOpened(t *testing.T) {
	d := named(t, "deepseek_v4")
	for text, isDelivered := range map[string]bool{"<p class=x>hi</p>": true, "List<int>": true, "hi</p>": false} {
		call := chat.Call{Name: "save_page", Arguments: `{"path":` + quoted(text) + `,"text":"b"}`}
		output := strings.Replace(d.WriteCalls(call), d.Calls.Parameter.Close, "\n", 1)
		got := parseEveryWay(t, parse.Options{Dialect: d, Tools: contractTools}, output, false)
		if delivered := len(got.Calls) > 0; delivered != isDelivered || delivered && !sameCall(got.Calls[0], call) {
			t.Errorf("%q gives %+q", text, got.Calls)
		}
	}
}
