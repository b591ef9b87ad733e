package contract

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"gasket/internal/format/bpe"
	"gasket/internal/gateway/engine"
	"gasket/internal/gateway/engine/pool"
	"gasket/internal/gateway/engine/supervise"
	"gasket/internal/testing/e2e"
	"gasket/internal/testing/testenv"
)

var engines = flag.String("engines", "llama.cpp", "the set-ups to test, one after another")

const (
	key           = "contract-key"
	contextLength = "1024"
)

// setup is one way to start an engine, on SmolLM2-135M unless it has a family.
type setup struct {
	kind engine.Kind
	// program lies in the test cache. Its arguments may use $MODEL, $GGUF and $PORT.
	program, args string
	// thinks renames two tokens to <think> and </think>, for a reasoning parser.
	thinks bool
	// gated says that the engine drops a grammar unless the prompt has closed its reasoning.
	gated bool
	// family replaces SmolLM2 with random weights behind a family's real vocabulary.
	family *family
}

const (
	common     = " --host 127.0.0.1 --port $PORT --api-key " + key
	vllmServe  = "serve $MODEL --dtype float32 --enforce-eager --max-num-seqs 4 --block-size 32 --distributed-executor-backend uni --enable-prompt-tokens-details --max-model-len " + contextLength + common
	sglangArgs = "-m sglang.launch_server --model-path $MODEL --device cpu --dtype float32 --attention-backend torch_native --max-total-tokens 4096 --disable-overlap-schedule --skip-server-warmup --enable-cache-report --enable-metrics --decode-log-interval 1 --context-length " + contextLength + common
)

const vllm, sglang = "engines/vllm/bin/vllm", "engines/sglang/bin/python"

var setups = map[string]setup{
	"llama.cpp":          {kind: engine.LlamaCpp, program: "llama.cpp/bin/llama-server", args: "-m $GGUF -t 1 -np 1 --no-warmup --metrics -c " + contextLength + common},
	"vllm":               {kind: engine.VLLM, program: vllm, args: vllmServe},
	"vllm-gated":         {kind: engine.VLLM, program: vllm, args: vllmServe + " --reasoning-parser qwen3", thinks: true, gated: true},
	"vllm-scale-out":     {kind: engine.VLLM, program: vllm, args: vllmServe + " --reasoning-parser qwen3 --enable-scale-out", thinks: true},
	"vllm-deepseek":      {kind: engine.VLLM, program: vllm, args: vllmServe + deepSeek.flags, family: deepSeek},
	"vllm-gpt-oss":       {kind: engine.VLLM, program: vllm, args: vllmServe + gptOSS.flags, family: gptOSS},
	"sglang":             {kind: engine.SGLang, program: sglang, args: sglangArgs},
	"sglang-incremental": {kind: engine.SGLang, program: sglang, args: sglangArgs + " --incremental-streaming-output"},
}

// cpuOnly holds the variables that keep an engine on one CPU and on loopback. scripts/with-engine sets them too.
//
//go:embed testdata/cpu.env
var cpuOnly string

// running is an engine that has come up.
type running struct {
	setup
	*pool.Replica
	model  string
	tokens *bpe.Tokenizer
}

func TestMain(m *testing.M) { e2e.Main(m) }

func TestContract(t *testing.T) {
	for name := range strings.FieldsSeq(*engines) {
		t.Run(name, func(t *testing.T) {
			setup, known := setups[name]
			if !known {
				t.Fatal("there is no such set-up")
			}
			if setup.family != nil {
				start(t, setup, setup.family.folder(t), "random-"+setup.family.vocabulary).familyThroughGasket(t)
				return
			}
			e := start(t, setup, modelFolder(t, setup.thinks), "smollm2-135m")
			for _, clause := range clauses {
				t.Run(clause.name, func(t *testing.T) { clause.test(e, t) })
			}
		})
	}
}

// llama-server stops on its own set of end tokens, and some models end a turn with <|end|>.
func TestLlamaServerGoesOnAfterHarmonysEnd(t *testing.T) {
	e := start(t, setups["llama.cpp"], testenv.Path(t, "tokenizers/gptoss"), "random-gptoss")
	const output = "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Hi"
	grammar := "root ::="
	for _, id := range e.tokens.EncodeString(output) {
		grammar += fmt.Sprintf(" <[%d]>", id)
	}
	for _, stop := range []string{"<|return|>", "<|call|>"} {
		leg := e.leg("<|start|>assistant", 50)
		leg.Grammar, leg.StopIDs = &engine.Grammar{GBNF: grammar}, e.tokens.EncodeString("<|return|><|call|>")
		leg.Sampling.LogitBias = map[int32]float64{e.id(stop): 100}
		e.want(t, leg, output+stop, engine.Stopped)
	}
}

func TestLlamaServerResumesInTheSlotThatHasThePrompt(t *testing.T) {
	twoSlots := setups["llama.cpp"]
	twoSlots.args += " -np 2 --cache-ram 0"
	e := start(t, twoSlots, testenv.Path(t, "smollm2-135m"), "smollm2-135m")
	leg := e.leg(sayHi, 200)
	leg.IgnoreEOS, leg.StopIDs = true, nil
	for resume := range 3 {
		got, err := e.read(t.Context(), leg, 2)
		if must(t, err); resume > 0 && got.Cached < len(leg.Prompt)-2 {
			t.Fatalf("resume %d had %d of %d tokens cached", resume, got.Cached, len(leg.Prompt))
		}
		leg.Prompt = append(leg.Prompt, got.IDs...)
	}
}

func start(t *testing.T, setup setup, model, gguf string) *running {
	e := &running{setup: setup, model: model}
	data, err := os.ReadFile(filepath.Join(e.model, "tokenizer.json"))
	must(t, err)
	e.tokens, err = bpe.FromJSON(data)
	must(t, err)
	port, err := supervise.FreePort()
	must(t, err)
	values := map[string]string{"MODEL": e.model, "GGUF": testenv.Path(t, "gguf/"+gguf+".gguf"), "PORT": port}
	command := exec.Command(testenv.Path(t, setup.program))
	for arg := range strings.FieldsSeq(setup.args) {
		command.Args = append(command.Args, os.Expand(arg, func(name string) string { return values[name] }))
	}
	command.Env = append(os.Environ(), strings.Fields(cpuOnly)...)
	child := launch(t, command)

	replicas, err := pool.New(pool.Config{URLs: []string{"http://127.0.0.1:" + port + "/v1"}, Key: key, FrozenAfter: 5 * time.Minute})
	must(t, err)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		replicas.Run(t.Context())
	}()
	t.Cleanup(func() { <-watched })
	if err := replicas.Wait(child.Running); err != nil {
		t.Fatal(replicas.Ready())
	}
	e.Replica = replicas.Replicas()[0]
	return e
}

// launch runs a server until the test ends, and shows the end of its log if the test fails.
func launch(t *testing.T, command *exec.Cmd) *supervise.Child {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	command.Stdout, command.Stderr = log, log
	child, err := supervise.StartChild(context.Background(), command)
	must(t, err)
	t.Cleanup(func() {
		exit := child.Stop()
		must(t, log.Close())
		if text, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("%s: %v\n%s", filepath.Base(command.Path), exit, text[max(0, len(text)-4000):])
		}
	})
	return child
}

func modelFolder(t *testing.T, thinks bool) string {
	source := testenv.Path(t, "smollm2-135m")
	if !thinks {
		return source
	}
	folder := filepath.Join(t.TempDir(), "smollm2-135m")
	must(t, os.Mkdir(folder, 0o700))
	must(t, os.Symlink(filepath.Join(source, "model.safetensors"), filepath.Join(folder, "model.safetensors")))
	rename := strings.NewReplacer("<repo_name>", "<think>", "<reponame>", "</think>")
	for _, name := range []string{"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"} {
		data, err := os.ReadFile(filepath.Join(source, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(folder, name), []byte(rename.Replace(string(data))), 0o600))
	}
	return folder
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counters gives the requests that are running and the tokens generated so far, from the engine's metrics.
func (e *running) counters(t *testing.T) (busy, generated float64) {
	status, text := get(t, e.URL+"/metrics")
	sum := func(names string) (total float64) {
		lines := regexp.MustCompile(`(?m)^(?:`+names+`)(?:\{.*\})? (\S+)$`).FindAllStringSubmatch(text, -1)
		if lines == nil {
			t.Fatalf("HTTP %d, and no metric %s", status, names)
		}
		for _, line := range lines {
			value, err := strconv.ParseFloat(line[1], 64)
			must(t, err)
			total += value
		}
		return total
	}
	return sum("vllm:num_requests_running|sglang:num_running_reqs|llamacpp:requests_processing"),
		sum(`vllm:generation_tokens_total|sglang:realtime_tokens_total\{.*mode="decode".*\}|llamacpp:n_decode_total`)
}

func get(t *testing.T, url string) (status int, reply string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(data)
}
