//go:build clients

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// documentedSettings returns the first block of code under a heading of docs/clients.md, for the gasket at url.
func documentedSettings(t *testing.T, heading, url string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	parts := strings.SplitN(section, "```", 3)
	if len(parts) < 3 {
		t.Fatalf("docs/clients.md has no settings under %q", heading)
	}
	_, block, _ := strings.Cut(parts[1], "\n")
	return strings.ReplaceAll(block, "http://127.0.0.1:8400", url)
}

func TestTheDocumentedPythonRuns(t *testing.T) {
	python := testenv.Python(t)
	r := NewRig(t, Setup{Dialect: "deepseek_v4", Engine: enginetest.Config{Script: briefAnswer}})
	command := exec.CommandContext(t.Context(), python, "-c", documentedSettings(t, "Python SDKs", r.URL))
	command.Env, command.Stderr = []string{"HOME=" + t.TempDir(), "GASKET_API_KEY=any"}, os.Stderr
	output, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	apitest.Equal(t, string(output), strings.Repeat("Blue.\n", 3))
}
