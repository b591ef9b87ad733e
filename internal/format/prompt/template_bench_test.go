package prompt_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"gasket/chat"
	"gasket/internal/testing/chattest"
	"gasket/internal/testing/jinjatest"
)

// agentHistory has, for each unit of scale, 100 tools and 100 calls with their results: about 60,000 tokens.
func agentHistory(scale int) *chat.Request {
	prose := func(sentences int) string { return strings.Repeat("The tests read \"main.go\" and pass.\n", sentences) }
	req := &chat.Request{Messages: []chat.Message{system(prose(200)), user(prose(5))}}
	for i := range 100 * scale {
		tool, reply := pingTool[0], calling(fmt.Sprint(i))
		tool.Name, tool.Description, reply.Reasoning = fmt.Sprint("tool_", i), prose(6), prose(8)
		req.Tools, req.Messages = append(req.Tools, tool), append(req.Messages, reply, result(fmt.Sprint(i), prose(40)))
	}
	return req
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkTemplate compares CPU time with Python's, which is spared the reading of schemas and arguments.
func BenchmarkTemplate(b *testing.B) {
	for _, name := range []string{"qwen3", "qwen3_8", "glm5_3", "kimi_k2_5", "minimax_m2_7", "gemma4_e2b", "seed_oss", "nemotron_3_super"} {
		b.Run(name, func(b *testing.B) {
			r, small, large := releaseOf(name), agentHistory(1), agentHistory(10)
			python := jinjatest.Render(b, []jinjatest.Job{{Path: r.path(b), Request: chattest.Body(small), Repeat: 5}})[0]
			r.render(b, small)
			start := cpuTime(b)
			for b.Loop() {
				r.render(b, small)
			}
			each := (cpuTime(b) - start).Seconds() / float64(b.N)
			rounds := b.N/10 + 1
			start = cpuTime(b)
			for range rounds {
				r.render(b, large)
			}
			b.ReportMetric(each*1000, "cpu-ms/op")
			b.ReportMetric(python.Seconds/each, "x-as-fast-as-python")
			b.ReportMetric((cpuTime(b)-start).Seconds()/float64(rounds)/each, "x-time-for-10x-size")
		})
	}
}
