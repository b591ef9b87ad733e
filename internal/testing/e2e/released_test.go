package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The release at this commit wrote these files. Users keep such files, so they are never edited or made again.
const released = "testdata/8ac9fea/"

func TestCommandsOpenTheFilesOfARelease(t *testing.T) {
	for line, wants := range map[string][]string{
		"parse capture.jsonl": {
			`{"id":"ALVNJRFGM4EAJDH737XSMK765W","content":"","reasoning":"Save it.","calls":[{"name":"save_note","arguments":` +
				`"{\"path\": \"潮.md\", \"text\": \"High tide at six 🦩.\\n\", \"copies\": 2}"}],"finish":"tool_calls","repairs":["misspelled_marker"]}`,
			`{"id":"36YKTL7AG4T3IDWRP5UBMZADRA",`,
			`High tide at six 🦩.","reasoning":"Save it.","calls":[],"finish":"length","repairs":["unreadable_call"]}`,
		},
		"bench compare sweep.json": {
			"| A: scripted | pp512 | 5013.27 ± 12.99 | | 101.46 ± 2.49 | 100.21 ± 2.49 | 101.50 ± 2.47 |",
			"| B: scripted | tg32 | 50.01 ± 0.00 | 51.63 ± 0.00 |",
			"| tg32 t/s | B/A | 0.500 | 0.498 to 0.502 |",
		},
		"bench compare load.json": {
			"| output tokens/s | 204.05 | 102.63 |",
			"| whole latency (ms) | B | 623.43 | 623.43 | 624.00 | 624.12 |",
			"| time per token (ms) | B/A | 2.000 | 1.993 to 2.008 |",
			"1. withheld: no reply had an answer",
		},
	} {
		command := exec.Command(Binary(t), strings.Fields(line)...)
		command.Dir = released
		output, err := command.CombinedOutput()
		for _, want := range wants {
			if err != nil || !strings.Contains(strings.Join(strings.Fields(string(output)), " "), want) {
				t.Errorf("gasket %s lacks %s (%v):\n%s", line, want, err, output)
			}
		}
	}
}

// The reply's thinking was omitted, so only its signature holds the reasoning.
func TestTheSignatureOfAReleaseGivesBackItsReasoning(t *testing.T) {
	var reply struct {
		Content jsontext.Value `json:"content"`
	}
	data, err := os.ReadFile(released + "message.json")
	if err != nil || json.Unmarshal(data, &reply) != nil {
		t.Fatalf("%s (%v)", data, err)
	}
	r := NewRig(t, Setup{Dialect: "deepseek_v4"})
	// DeepSeek keeps earlier reasoning only in a conversation with tools.
	leg := r.promptOf(t, messagesAPI, `{"messages":[{"role":"user","content":"When does the tide turn?"},{"role":"assistant","content":`+
		string(reply.Content)+`},{"role":"user","content":"And then?"}],`+anyTools(`{"type":"object"}`)+`}`)
	if prompt := r.Model.Tokenizer.Decode(leg.Prompt); !strings.Contains(prompt, "<think>潮 means \"tide\".\nIt turns at six.</think>At six.") {
		t.Errorf("the prompt is %s", prompt)
	}
}
