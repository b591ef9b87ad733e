//go:build clients

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
)

func dsmlAnswer(text string) enginetest.Output {
	return enginetest.Output{Text: writeDSMLStep(agentStep{thought: "Easy.", answer: text}, false)}
}

// Codex compacts by the usage that it is told. The others believe in a larger context here, and so depend on the refusal's words.
func TestAgentsCompactAFullContext(t *testing.T) {
	const context, summary = 24_000, "Many numbers were printed so far."
	for _, agent := range []struct {
		codingAgent
		tool, argument string
		refused        bool
	}{
		{codingAgent{name: "codex", program: codexProgram, configure: configureCodex("served", "-c", "model_context_window="+strconv.Itoa(context))}, "exec_command", "cmd", false},
		{codingAgent{name: "claude", program: claudeProgram, configure: configureClaudeCode}, "Bash", "command", true},
		{codingAgent{name: "opencode", program: opencodeProgram, configure: configureOpencode}, "bash", "command", true},
	} {
		t.Run(agent.name, func(t *testing.T) {
			r := agentRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{ContextLength: context}})
			var calls atomic.Int64
			r.Play(func(request enginetest.Request) enginetest.Output {
				newest := request.Text[max(0, strings.LastIndex(request.Text, "</tool_result>")):]
				switch {
				case isTitleRequest(request.Text), strings.Contains(request.Text, summary):
					return dsmlAnswer(noteAnswer)
				case calls.Load() > 0 && strings.Contains(strings.ToLower(newest), "summar"):
					return dsmlAnswer(summary)
				case calls.Load() > 30:
					return dsmlAnswer("The context never filled.")
				}
				command := fmt.Sprintf("seq %[1]d000 %[1]d799", calls.Add(1))
				return enginetest.Output{Text: writeDSMLStep(agentStep{
					thought: "More.", tool: agent.tool, arguments: []string{agent.argument, command, "description", "Print numbers"},
				}, false)}
			})
			output, err := agent.try(t, r.URL, t.TempDir())
			// opencode goes on, and still exits with 1 for the refusal.
			if agent.name == "opencode" {
				apitest.Equal(t, fmt.Sprint(err), "exit status 1")
			} else if err != nil {
				t.Error(err)
			}
			apitest.Contains(t, output[max(0, len(output)-1000):], noteAnswer)
			apitest.Equal(t, r.Metric("gasket_requests_total", `status="400"`) > 0, agent.refused)
		})
	}
}

func TestAgentsAskAgainAfterAFailedStream(t *testing.T) {
	for _, agent := range codingAgents {
		if strings.HasPrefix(agent.name, "codex-") {
			continue
		}
		t.Run(agent.name, func(t *testing.T) {
			r := agentRig(t, Setup{Dialect: "deepseek_v4"})
			r.Play(func(request enginetest.Request) enginetest.Output {
				output := dsmlAnswer(noteAnswer)
				if !isTitleRequest(request.Text) && !strings.Contains(r.Log(), "status=502") {
					output = enginetest.Output{Repeat: "Hm. ", Fault: enginetest.Fail, FaultAfter: 2}
				}
				return output
			})
			apitest.Contains(t, agent.run(t, r.URL, t.TempDir()), noteAnswer)
			apitest.Contains(t, r.Log(), "status=502")
		})
	}
}

func TestAgentsWaitThroughALongPrefill(t *testing.T) {
	r := agentRig(t, Setup{Dialect: "deepseek_v4", Flags: []string{"--keep-alive=200ms"}})
	r.Play(func(enginetest.Request) enginetest.Output {
		output := dsmlAnswer(noteAnswer)
		output.Prefill = 6 * time.Second
		return output
	})
	impatient := codingAgent{name: "codex", program: codexProgram, configure: configureCodex("served", "-c", "model_providers.gasket.stream_idle_timeout_ms=3000")}
	apitest.Contains(t, impatient.run(t, r.URL, t.TempDir()), noteAnswer)
	apitest.Equal(t, len(r.Legs()), 1)
}
