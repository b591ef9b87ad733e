package e2e

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"testing"

	"gasket/chat"
	"gasket/internal/testing/testenv"

	"gasket/internal/format/spec"
	apiclient "gasket/internal/ops/client"
	"gasket/internal/ops/markup"
	"gasket/internal/ops/probe"
	"gasket/internal/testing/clienttest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/llamatest"
)

// obedientModel makes the engine write what the probe's scripted server's model writes, broken markup included.
// It sees each request on its way to gasket.
type obedientModel struct {
	rig   *Rig
	start chat.Start
	next  http.RoundTripper
}

func (m obedientModel) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	intent := clienttest.Think(clienttest.LastMessage(body))
	prose := clienttest.Intent{Reasoning: intent.Reasoning, Content: "I would rather not."}
	script := enginetest.Prefer(m.spell(intent), m.spell(prose)).OrShortest()
	m.rig.Play(func(leg enginetest.Request) enginetest.Output {
		output := script(leg)
		// After a hand-over the prompt ends in words that the script does not know.
		if output.Mistake != nil {
			output = enginetest.Output{Text: prose.Content}
		}
		// At no pace at all, reasoning would rightly count as a burst.
		if bytes.Contains(body, []byte("step by step")) {
			output.Delay = 2 * apiclient.SameInstant
		}
		return output
	})
	return m.next.RoundTrip(request)
}

func (m obedientModel) spell(intent clienttest.Intent) (text string) {
	d := m.rig.Model.Dialect
	switch m.start {
	case chat.Fresh, chat.BeforeHeader:
		text = d.Reasoning.Open + " " + intent.Reasoning + d.Reasoning.Leave
	case chat.InReasoning:
		text = intent.Reasoning + d.Reasoning.Leave
	}
	if !d.HasReasoning() {
		text = ""
	}
	switch {
	case intent.Calls != nil && d.Calls.Single:
		return text + markup.Write(d, intent.Calls[0])
	case intent.Calls != nil:
		return text + markup.Write(d, intent.Calls...) + d.End
	case d.Messages != nil:
		return text + d.Messages.Answer + intent.Content
	}
	if intent.Copied {
		return text + d.Answer.Open + intent.Content
	}
	return text + d.Answer.Open + intent.Content + d.Answer.Close + d.End
}

func probeGasket(t *testing.T, rig *Rig, api apiclient.API, strict bool) {
	t.Helper()
	c, err := apiclient.New(rig.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	first, err := rig.Model.Prompt(&chat.Request{Messages: apiclient.Ask("a")})
	if err != nil {
		t.Fatal(err)
	}
	c.API, c.Model, c.Timeout, c.Transport = api, "served", testenv.Patience, obedientModel{rig, first.Start, c.Transport}
	column, err := probe.Run(t.Context(), c, probe.Options{Repeats: 1, MaxTokens: 2000, Strict: strict})
	if err != nil || column.Dialect != rig.Model.Dialect.Name {
		t.Fatalf("%+v, %v", column, err)
	}
	mayNotShow := []string{"identity"}
	if first.Start == chat.AfterReasoning || !rig.Model.Dialect.HasReasoning() {
		mayNotShow = append(mayNotShow, "reasoning_separate", "reasoning_streams", "thinking_budget")
	}
	if api == apiclient.Responses {
		mayNotShow = append(mayNotShow, "thinking_budget")
	}
	if rig.Model.Dialect.Calls.Single {
		mayNotShow = append(mayNotShow, "parallel_calls")
	}
	if strict {
		// The rewind takes the copied call back, so its words do not come.
		mayNotShow = append(mayNotShow, "undeclared_tool")
	}
	for _, result := range column.Checks {
		if result.Status == probe.Fault || result.Status == probe.NotShown && !slices.Contains(mayNotShow, result.Check) {
			t.Errorf("%s over %s: %s: %s", result.Check, api, result.Status, result.Detail)
		}
	}
}

var probedAPIs = []apiclient.API{apiclient.Chat, apiclient.Responses, apiclient.Messages}

func TestProbeFindsNoFaultInGasket(t *testing.T) {
	for i, d := range spec.All() {
		if !d.HasCalls() {
			continue
		}
		t.Run(d.Name, func(t *testing.T) {
			probeGasket(t, NewRig(t, Setup{Dialect: d.Name}), probedAPIs[i%len(probedAPIs)], false)
		})
	}
}

func TestProbeBlamesRandomWeightsAndNotTheParser(t *testing.T) {
	t.Parallel()
	c, err := apiclient.New(llamatest.Start(t, "random-qwen3").URL, "")
	if err != nil {
		t.Fatal(err)
	}
	column, err := probe.Run(t.Context(), c, probe.Options{Repeats: 1, MaxTokens: 64})
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range column.Checks {
		if result.Blame == probe.Parser || result.Check == "answer" && result.Blame != probe.Model {
			t.Errorf("%+v", result)
		}
	}
}

func TestProbeFindsNotEvenAWarningAtTheStrictestLevel(t *testing.T) {
	rig := NewRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--strict", "parameter"}})
	for _, api := range probedAPIs {
		probeGasket(t, rig, api, true)
	}
}
