//go:build clients

package e2e

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
)

// codingAgent is a real client, with the settings that docs/clients.md gives for it.
type codingAgent struct {
	name string
	// program is a pattern under the installed node_modules.
	program   string
	configure configurer
	// steps write noteText to note.txt in the folder. Running the repeated one twice would spoil it.
	steps func(folder string) []agentStep
}

// configurer writes a client's settings under home, and returns the shell lines that come before it and its arguments.
type configurer func(t *testing.T, url, home string) (profile string, args []string)

const (
	noteTask   = "Write two lines to note.txt."
	noteText   = "first\nsecond\n"
	noteAnswer = "Both lines are in the note."
	noteKey    = "a-key-for-this-test"
)

var codingAgents = []codingAgent{
	{"codex", codexProgram, configureCodex("served"), func(string) []agentStep {
		return []agentStep{
			{tool: "exec_command", arguments: []string{"cmd", "echo first > note.txt"}, broken: true},
			{tool: "exec_command", arguments: []string{"cmd", "echo second >> note.txt"}, repeated: true},
			{tool: "goals__get_goal"},
		}
	}},
	// Under this name Codex offers its freeform patch tool and its tool search.
	{"codex-freeform", codexProgram, configureCodex("gpt-5.5"), func(string) []agentStep {
		return []agentStep{
			{tool: "apply_patch", arguments: []string{"input", "*** Begin Patch\n*** Add File: note.txt\n+first\n*** End Patch\n"}, broken: true},
			{tool: "tool_search", arguments: []string{"query", "spawn agent"}},
			{tool: "exec_command", arguments: []string{"cmd", "echo second >> note.txt"}, repeated: true},
		}
	}},
	// Under this one its tools come inside the input, and it runs commands from JavaScript.
	{"codex-code", codexProgram, configureCodex("gpt-6-sol"), func(string) []agentStep {
		return []agentStep{
			{tool: "exec", arguments: []string{"input", `await tools.exec_command({cmd: "echo first > note.txt"})`}, broken: true},
			{tool: "exec", arguments: []string{"input", `await tools.exec_command({cmd: "echo second >> note.txt"})`}, repeated: true},
		}
	}},
	{"claude", claudeProgram, configureClaudeCode, func(folder string) []agentStep {
		return []agentStep{
			{tool: "Write", arguments: []string{"file_path", filepath.Join(folder, "note.txt"), "content", "first\n"}, broken: true},
			{tool: "ToolSearch", arguments: []string{"query", "select:NotebookEdit"}},
			{tool: "Bash", arguments: []string{"command", "echo second >> note.txt"}, repeated: true},
		}
	}},
	{"opencode", opencodeProgram, configureOpencode, func(folder string) []agentStep {
		return []agentStep{
			{tool: "write", arguments: []string{"filePath", filepath.Join(folder, "note.txt"), "content", "first\n"}, broken: true},
			{tool: "bash", arguments: []string{"command", "echo second >> note.txt", "description", "Add a line"}, repeated: true},
			{tool: "read", arguments: []string{"filePath", filepath.Join(folder, "note.txt")}},
		}
	}},
}

const (
	codexProgram    = "@openai/codex-linux-*/vendor/*/bin/codex"
	claudeProgram   = "@anthropic-ai/claude-code-linux-*/claude"
	opencodeProgram = "opencode-linux-*/bin/opencode"
)

// quietCodex keeps Codex from waiting for services that the namespace cannot reach.
const quietCodex = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false
`

func configureCodex(model string, flags ...string) configurer {
	return func(t *testing.T, url, home string) (profile string, args []string) {
		settings := strings.Replace(documentedSettings(t, "Codex CLI", url), `"served"`, strconv.Quote(model), 1)
		writeText(t, filepath.Join(home, ".codex", "config.toml"), quietCodex+settings)
		return "", append([]string{"exec", "--skip-git-repo-check", "-s", "workspace-write", noteTask}, flags...)
	}
}

func configureClaudeCode(t *testing.T, url, _ string) (profile string, args []string) {
	return documentedSettings(t, "Claude Code", url), []string{"-p", noteTask, "--permission-mode", "acceptEdits", "--allowedTools", "Bash(echo:*),Bash(seq:*)"}
}

func configureOpencode(t *testing.T, url, home string) (profile string, args []string) {
	writeText(t, filepath.Join(home, ".config", "opencode", "opencode.json"), documentedSettings(t, "opencode", url))
	return "export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		[]string{"run", noteTask}
}

// withKey lets the harness read the metrics of a gasket that demands the key.
type withKey struct{ http.RoundTripper }

func (k withKey) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Api-Key", noteKey)
	return k.RoundTripper.RoundTrip(r)
}

// agentRig returns a gasket that demands the key.
func agentRig(t *testing.T, setup Setup) *Rig {
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp }) {
		t.Fatal("the clients may run only where loopback is the whole network: use make test-clients")
	}
	plain := client.Transport
	t.Cleanup(func() { client.Transport = plain })
	client.Transport = withKey{plain}
	setup.Real, setup.Flags = true, append(setup.Flags, "--api-key", noteKey)
	return NewRig(t, setup)
}

// isTitleRequest reports whether a prompt is the one that opencode sends beside its conversation.
func isTitleRequest(prompt string) bool { return strings.Contains(prompt, "title generator") }

func TestAgentsWriteAFile(t *testing.T) {
	for _, voice := range agentVoices {
		t.Run(voice.dialect, func(t *testing.T) {
			for _, agent := range codingAgents {
				t.Run(agent.name, func(t *testing.T) { agent.writeNote(t, voice) })
			}
		})
	}
}

func (a codingAgent) writeNote(t *testing.T, voice agentVoice) {
	r := agentRig(t, Setup{Dialect: voice.dialect})
	folder := t.TempDir()
	steps := append(a.steps(folder), agentStep{answer: noteAnswer})
	for i := range steps {
		steps[i].thought = "This is move " + string(rune('A'+i)) + " of my plan."
	}

	var mu sync.Mutex
	var prompts []enginetest.Request
	script, title := voice.script(steps...), enginetest.Say(voice.write(agentStep{thought: "A title.", answer: "A note"}, false))
	r.Play(func(request enginetest.Request) enginetest.Output {
		if isTitleRequest(request.Text) {
			return title(request)
		}
		mu.Lock()
		defer mu.Unlock()
		if voice.results(request) == len(prompts) {
			prompts = append(prompts, request)
		}
		return script(request)
	})

	url, requests := recordRequests(t, r.URL)
	output := a.run(t, url, folder)
	note, _ := os.ReadFile(filepath.Join(folder, "note.txt"))
	mu.Lock()
	defer mu.Unlock()
	if len(prompts) != len(steps) {
		t.Fatalf("%d turns, want %d. The client printed:\n%s", len(prompts), len(steps), output)
	}
	last := prompts[len(prompts)-1].Text
	history := last[strings.LastIndex(last, noteTask):]
	if string(note) != noteText || !strings.Contains(output, noteAnswer) || strings.Contains(history, "unsupported call") {
		t.Errorf("the note is %q, and the conversation was:\n%s\nThe client printed:\n%s", note, history, output)
	}
	for _, step := range steps[:len(steps)-1] {
		if !strings.Contains(history, step.thought) {
			t.Errorf("the reasoning %q did not come back", step.thought)
		}
	}
	if slices.ContainsFunc(steps, func(step agentStep) bool { return strings.Contains(strings.ToLower(step.tool), "search") }) {
		apitest.Equal(t, strings.Contains(history, "This tool can now be called"), true)
	}
	apitest.Equal(t, strings.Count(r.Log(), "status=200"), strings.Count(r.Log(), "route=/v1/"))
	apitest.Equal(t, r.Metric("gasket_rewinds_total"), 1)
	checkPromptsExtend(t, r, prompts)
	if voice.dialect == agentVoices[0].dialect {
		checkEveryFamily(t, requests())
	}
}

// run returns what the client printed. It must succeed.
func (a codingAgent) run(t *testing.T, url, folder string) string {
	output, err := a.try(t, url, folder)
	if err != nil {
		t.Errorf("%s: %v\n%s", a.name, err, output)
	}
	return output
}

func (a codingAgent) try(t *testing.T, url, folder string) (string, error) {
	programs, _ := filepath.Glob(filepath.Join(testenv.Path(t, "clients/node_modules"), a.program))
	programs = slices.DeleteFunc(programs, func(path string) bool {
		return strings.Contains(path, "-musl/claude") || strings.Contains(path, "-musl/bin/opencode")
	})
	if len(programs) == 0 {
		t.Fatalf("%s is not installed", a.program)
	}
	home := t.TempDir()
	profile, args := a.configure(t, url, home)
	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", append([]string{"-ec", profile + "\n" + `exec "$0" "$@"`, programs[0]}, args...)...)
	command.Dir, command.WaitDelay = folder, time.Second
	command.Env = []string{"GASKET_API_KEY=" + noteKey, "HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=/usr/bin:/bin"}
	output, err := command.CombinedOutput()
	return string(output), err
}
