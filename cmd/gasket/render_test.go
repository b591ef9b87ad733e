package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/testing/modeltest"
)

const helloRequest = `{"messages": [{"role": "user", "content": "Hi"}]}`

func runRender(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	var out, complaints strings.Builder
	code = execute(t.Context(), append([]string{"render"}, args...), &console{strings.NewReader(stdin), &out, &complaints})
	return code, out.String(), complaints.String()
}

func fileHolding(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRenderPrintsThePrompt(t *testing.T) {
	const template = "{% for m in messages %}{{ m.content }}{% endfor %}!"
	const chatPrompt = "<｜begin▁of▁sentence｜><｜User｜>Hi<｜Assistant｜></think>"
	flags := []string{"--model", modeltest.SmallFolder(t, "deepseek_v4"), "--default-chat-template-kwargs", `{"thinking": false}`}
	fromWindows := fileHolding(t, "\ufeff"+strings.ReplaceAll(helloRequest, " ", "\r\n")+"\r\n")
	wide := func(ascii string) string { return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00" }
	for _, c := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{wide(helloRequest), nil, chatPrompt},
		{"", []string{fileHolding(t, wide(helloRequest)), "--chat-template", fileHolding(t, wide(template))}, "Hi!"},
		{helloRequest, nil, chatPrompt},
		{helloRequest, []string{"-"}, chatPrompt},
		{"", []string{fromWindows}, chatPrompt},
		{helloRequest, []string{"--chat-template", template}, "Hi!"},
		{helloRequest, []string{"--chat-template", fileHolding(t, wide(`{"model_max_length": Infinity, "chat_template": "`+template+`\n?"}`))}, "Hi!\n?"},
		{helloRequest, []string{"--chat-template", fileHolding(t, `"`+template+`"`+"\n")}, "Hi!"},
		{helloRequest, []string{"--chat-template", fileHolding(t, `{"chat_template": [{"name": "rag", "template": "?"}, {"name": "default", "template": "`+template+`"}]}`)}, "Hi!"},
		{helloRequest, []string{"--chat-template", `{"said": {{ messages[0].content | tojson }} }`}, `{"said": "Hi" }`},
		{helloRequest, []string{"--chat-template", fileHolding(t, "\ufeff"+template)}, "Hi!"},
	} {
		if code, out, complaints := runRender(t, c.stdin, append(flags, c.args...)...); code != 0 || out != c.want {
			t.Errorf("%q: exit %d, %q, %s", c.args, code, out, complaints)
		}
	}
	_, out, _ := runRender(t, helloRequest, append(flags, "--ids")...)
	var ids []int32
	if err := json.Unmarshal([]byte(out), &ids); err != nil || modeltest.Small(t, "deepseek_v4").Tokenizer.Decode(ids) != chatPrompt {
		t.Errorf("--ids printed %s: %v", out, err)
	}
}

func TestRenderNamesWhatIsWrong(t *testing.T) {
	folder := modeltest.SmallFolder(t, "plain")
	const withTool = `{"messages":[{"role":"user","content":"Hi"}],"tools":[{"type":"function","function":{"name":"f"}}]}`
	for _, c := range []struct {
		stdin string
		args  []string
		code  int
		want  string
	}{
		{helloRequest, nil, exitUsage, "--model"},
		{helloRequest, []string{"--model", folder, "--dialect", "qwen"}, exitUsage, "hermes"},
		{helloRequest, []string{"--model", folder, "--chat-template", "missing.jinja"}, exitUsage, "missing.jinja"},
		{helloRequest, []string{"--model", folder, "--override-generation-config", "top_p=1"}, exitUsage, "JSON object"},
		{helloRequest, []string{"--model", folder, "--chat-template", fileHolding(t, `{"model_type": "llama"}`)}, exitUsage, `holds no "chat_template"`},
		{helloRequest, []string{"--model", folder, "--chat-template", fileHolding(t, `{"chat_template": "{{ messages }}`)}, exitUsage, "is JSON, but"},
		{helloRequest, []string{"--model", folder, "--chat-template", fileHolding(t, `// mine`+"\n"+`{"chat_template": "{{ messages }}"}`)}, exitUsage, "is JSON, but"},
		{helloRequest, []string{"--model", folder, "--chat-template", "{{ .Prompt }}"}, exitFailure, "cannot be read"},
		{helloRequest, []string{"--model", folder, "--chat-template", "{{ prompt }}"}, exitFailure, "never uses `messages`"},
		{helloRequest, []string{"--model", folder, "--default-chat-template-kwargs", `{"thinking": "off"}`}, exitFailure, "--default-chat-template-kwargs: "},
		{helloRequest, []string{"--model", t.TempDir()}, exitFailure, "tokenizer.json"},
		{`{"messages": 1}`, []string{"--model", folder}, exitFailure, "messages"},
		{withTool, []string{"--model", folder}, exitFailure, "--dialect hermes"},
	} {
		if code, out, complaints := runRender(t, c.stdin, c.args...); code != c.code || out != "" || !strings.Contains(complaints, c.want) {
			t.Errorf("%q: exit %d, %q, %s", c.args, code, out, complaints)
		}
	}
}
