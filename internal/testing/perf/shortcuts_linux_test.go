package perf

import (
	"sync"
	"testing"

	"gasket/internal/testing/e2e"
	"gasket/internal/testing/enginetest"
)

// BenchmarkShortcuts sets gasket beside builds that each lack one of the packages that go round the standard library.
func BenchmarkShortcuts(b *testing.B) {
	const httpx = "../../httpx/"
	f := &families[0]
	compare := func(name string, cpuAtMost float64, files map[string]string) (setup e2e.Setup) {
		setup = f.setup()
		setup.Binary = e2e.Patched(b, files)
		rigs := []*e2e.Rig{f.rig(b), e2e.NewRig(b, setup)}
		history, output := agentTurn(f, newAuthor(rigs[0].Model.Tokenizer))
		quick, plain := gasketContender(rigs[0], history, agentTokens), gasketContender(rigs[1], history, agentTokens)
		for i, c := range []*contender{quick, plain} {
			warmUp(b, rigs[i], c, 3*clients)
			rigs[i].Play(always(enginetest.Output{IDs: output, Delay: tokenInterval}))
		}
		// Both run at once, since other load on the machine changes faster than they could take turns.
		for range *rounds {
			var group sync.WaitGroup
			group.Go(func() { quick.round(b) })
			plain.round(b)
			group.Wait()
		}
		quick.report("CPU, agent turn, with "+name+" to without", plain, cpuAtMost)
		return setup
	}
	compare("quickconn", 0.9, map[string]string{httpx + "quickconn/conn_linux.go": "testdata/plainconn.go"})
	without := compare("direct", 0.98, map[string]string{
		httpx + "direct/transport.go": "testdata/indirect.go", httpx + "direct/conn.go": "", httpx + "direct/writer.go": "",
	})
	const streams = 2000
	lean, plain := streamKilobytes(b, f, f.rig(b), streams, greeting), streamKilobytes(b, f, e2e.NewRig(b, without), streams, greeting)
	report("Memory for each open stream, with direct to without", lean/plain, "x", 0.9, "%.0f KB against %.0f KB", lean, plain)
}
