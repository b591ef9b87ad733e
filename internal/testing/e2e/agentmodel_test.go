package e2e

import (
	"fmt"
	"strings"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

// agentStep is one reply of a scripted agent: a thought, and then a call or, with no tool, the answer.
type agentStep struct {
	thought, answer string
	tool            string
	// arguments come in pairs of key and value.
	arguments []string
	// broken spoils the call's last argument unless a grammar forbids it, and repeated writes the call again and again.
	broken, repeated bool
}

// agentVoice is how one family writes a step.
type agentVoice struct {
	dialect string
	// result stands once before each tool result in a prompt.
	result string
	write  func(step agentStep, spoilt bool) string
}

var agentVoices = []agentVoice{
	{"deepseek_v4", "<tool_result>", writeDSMLStep},
	{"harmony", "<|start|>functions.", writeHarmonyStep},
}

const agentRepeats = 40

func writeDSMLStep(step agentStep, spoilt bool) string {
	text := step.thought + "</think>" + step.answer
	if step.tool == "" {
		return text
	}
	block := "\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"" + step.tool + "\">\n"
	for i := 0; i < len(step.arguments); i += 2 {
		name := fmt.Sprintf(" name=%q", step.arguments[i])
		if spoilt && i == len(step.arguments)-2 {
			name = ""
		}
		block += "<｜DSML｜parameter" + name + ` string="true">` + step.arguments[i+1] + "</｜DSML｜parameter>\n"
	}
	block += "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
	if step.repeated {
		block = strings.Repeat(block, agentRepeats)
	}
	return text + block
}

func writeHarmonyStep(step agentStep, spoilt bool) string {
	const next = "<|end|><|start|>assistant"
	text := "<|channel|>analysis<|message|>" + step.thought + next
	if step.tool == "" {
		return text + "<|channel|>final<|message|>" + step.answer + "<|return|>"
	}
	var members []string
	for i := 0; i < len(step.arguments); i += 2 {
		value := apitest.Marshal(step.arguments[i+1])
		if spoilt && i == len(step.arguments)-2 {
			value = "= see above"
		}
		members = append(members, apitest.Marshal(step.arguments[i])+":"+value)
	}
	call := "<|channel|>commentary to=functions." + step.tool + " <|constrain|>json<|message|>{" + strings.Join(members, ",") + "}"
	if step.repeated {
		text += strings.Repeat(call+next, agentRepeats)
	}
	return text + call + "<|call|>"
}

// script takes the steps in turn, by the number of results in the prompt. Replicas should share it.
func (v agentVoice) script(steps ...agentStep) enginetest.Script {
	var scripts []enginetest.Script
	for _, step := range steps {
		scripts = append(scripts, enginetest.Prefer(v.write(step, step.broken), v.write(step, false)))
	}
	return func(request enginetest.Request) enginetest.Output {
		results := v.results(request)
		if results >= len(scripts) {
			return enginetest.Output{Mistake: fmt.Errorf("%d results for a task of %d steps", results, len(steps))}
		}
		return scripts[results](request)
	}
}

func (v agentVoice) results(request enginetest.Request) int {
	return strings.Count(request.Text, v.result)
}
