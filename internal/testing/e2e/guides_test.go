package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gasket/internal/testing/apitest"
	"gasket/internal/testing/enginetest"
	"gasket/internal/testing/testenv"
	"gasket/internal/testing/tokenizertest"
)

const checkout = "../../.."

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// codeBlocks returns a page's blocks in one language.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)\n```").FindAllStringSubmatch(testenv.Text(t, checkout+"/docs/"+page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func shell(t *testing.T, folder, script string, env ...string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = folder, append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func TestAddingAFamilyByItsPage(t *testing.T) {
	const page = "adding-a-family.md"
	folder, commands := t.TempDir(), codeBlocks(t, page, "sh")
	controls := []string{"<toy:turn>", "<toy:end>", "<toy:plan>", "</toy:plan>", "<toy:calls>", "</toy:calls>"}
	writeText(t, folder+"/toy-model/config.json", `{"architectures": ["ToyForCausalLM"]}`)
	writeText(t, folder+"/toy-model/tokenizer_config.json", `{"eos_token": "<toy:end>"}`)
	writeText(t, folder+"/toy-model/tokenizer.json", string(tokenizertest.SmallJSON(controls...)))
	writeText(t, folder+"/toy-model/chat_template.jinja", testenv.Text(t, "testdata/toy.jinja"))
	path := "PATH=" + filepath.Dir(Binary(t)) + ":" + os.Getenv("PATH")

	if before := shell(t, folder, commands[0]+"\n! "+commands[1], path); !strings.Contains(before, "does not fit") {
		t.Errorf("with another family's file, the check says\n%s", before)
	}
	writeText(t, folder+"/toy.yaml", codeBlocks(t, page, "yaml")[0])
	if after := shell(t, folder, commands[1], path); !strings.Contains(after, "toy fits this model: 12 sample turns") {
		t.Errorf("the check says\n%s", after)
	}

	good := strings.TrimSuffix(codeBlocks(t, page, "text")[0], "<toy:end>")
	engine := enginetest.New(t, enginetest.Config{
		Tokenizer: tokenizertest.Small(controls...), Stops: []string{"<toy:end>"},
		Script: enginetest.Prefer(strings.Replace(good, "ping", `let me "see"!`, 1), good),
	})
	flags := strings.NewReplacer("gasket serve", "", " toy", " "+folder+"/toy", "http://127.0.0.1:8000", engine.URL).Replace(commands[2])
	const ping = `"tools": [{"type": "function", "function": {"name": "ping", "parameters": {"properties": {"host": {"type": "string"}}}}}]`
	got := Serve(t, strings.Fields(flags)...).Chat(Body("Is it up?", ping, Streamed))
	apitest.Equal(t, summary(got), `Check the host.|Checking.|ping{"host":"a"}|tool_calls`)
	if !strings.Contains(got.Notes, "rewind") {
		t.Errorf("the broken call was not rewound: %s", got.Notes)
	}
}

func TestTheLibrarysPageBuildsOutsideTheCheckout(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles the library again")
	}
	folder := t.TempDir()
	shell(t, checkout, `mkdir "$CLONE"; cp -R go.mod go.sum chat dialect model parser tokenizer internal "$CLONE"`, "CLONE="+folder+"/gasket")
	writeText(t, folder+"/app/go.mod", "module example.com/app\n\n"+codeBlocks(t, "library.md", "text")[0]+"\n")
	writeText(t, folder+"/app/main.go", codeBlocks(t, "library.md", "go")[0])
	// go mod tidy would fetch what the dependencies' own tests need.
	got := shell(t, folder+"/app", "go build -mod=mod -o app . 2>log || cat log; ./app", "GOPROXY=off", "GOSUMDB=off", "GOFLAGS=")
	if want := "It prints `" + strings.TrimSpace(got) + "`"; !strings.Contains(testenv.Text(t, checkout+"/docs/library.md"), want) {
		t.Errorf("the page does not say: %s", want)
	}
}
