package hub_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gasket/internal/testing/hubtest"
	"gasket/internal/testing/testenv"
	"gasket/internal/weights/hub"
)

var model = hubtest.Files{
	"README.md":              []byte("# A model"),
	"chat_template.jinja":    []byte("{{ messages }}"),
	"config.json":            []byte(`{"architectures":["A"]}`),
	"generation_config.json": []byte(`{"top_k":20}`),
	"tokenizer.json":         []byte(`{"model":{}}`),
	"tokenizer_config.json":  []byte(`{}`),
	"model.safetensors":      bytes.Repeat([]byte("weights "), 1000),
}

var smallFiles = []string{"chat_template.jinja", "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)); err != nil {
		t.Fatal(err)
	}
}

func remove(t *testing.T, path string) {
	t.Helper()
	if err := os.RemoveAll(path); err != nil {
		t.Fatal(err)
	}
}

func listing(dir string) []string {
	var names []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

func TestModelFetchesOnlySmallFilesAndOnlyOnce(t *testing.T) {
	server := hubtest.Start(t, model)
	client := server.Client(t)
	dir := must(client.Model(t.Context(), hubtest.Repo))
	if got := listing(dir); !slices.Equal(got, smallFiles) {
		t.Errorf("fetched %q", got)
	}
	server.Requests()
	repo := client.Repo(hubtest.Repo).Dir
	for _, step := range []struct{ name, removed, model string }{
		{"as written", "", hubtest.Repo},
		{"by its page", "", "https://huggingface.co/" + hubtest.Repo},
		{"by its folder in the cache", "", repo},
		{"with no manifest", "trees", hubtest.Repo + "@main"},
		{"pinned", "refs", hubtest.Repo},
		{"by commit", "", hubtest.Repo + "@" + hubtest.Commit},
	} {
		if step.removed != "" {
			remove(t, filepath.Join(repo, step.removed))
		}
		before := listing(repo)
		got, err := client.Model(t.Context(), step.model)
		if made := server.Requests(); got != dir || len(made) > 0 || !slices.Equal(before, listing(repo)) {
			t.Errorf("%s: got %q, %v after the requests %q, leaving %q", step.name, got, err, made, listing(repo))
		}
	}
}

func TestModelCompletesTheCommitInTheCache(t *testing.T) {
	const older = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
	server := hubtest.Start(t, model)
	client := server.Client(t)
	repo := client.Repo(hubtest.Repo).Dir
	snapshot := filepath.Join(repo, "snapshots", older)
	write(t, filepath.Join(repo, "refs", "main"), []byte(older))
	write(t, filepath.Join(snapshot, "tokenizer.json"), model["tokenizer.json"])

	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	})
	if dir, err := client.Model(t.Context(), hubtest.Repo); dir != snapshot {
		t.Errorf("with the hub down: got %q, %v", dir, err)
	}
	server.Intercept(nil)
	// Not through Model, whose wait for the hub is too brief for a slow machine.
	dir, _, err := client.Fetch(t.Context(), hub.ID{Repo: hubtest.Repo}, func([]string) ([]string, error) { return smallFiles, nil })
	if dir != snapshot || !slices.Equal(listing(dir), smallFiles) {
		t.Errorf("got %q with %q, %v", dir, listing(dir), err)
	}
}

func TestModelInACacheThatCannotBeWritten(t *testing.T) {
	server := hubtest.Start(t, model)
	client := server.Client(t)
	dir := must(client.Model(t.Context(), hubtest.Repo))
	remove(t, filepath.Join(dir, "generation_config.json"))
	// Permissions do not stop root. A file in a folder's place does.
	remove(t, filepath.Join(client.Cache, ".locks"))
	write(t, filepath.Join(client.Cache, ".locks"), nil)
	if got, err := client.Model(t.Context(), hubtest.Repo); got != dir {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestModelErrors(t *testing.T) {
	server := hubtest.Start(t, hubtest.Files{"m.gguf": []byte("GGUF")})
	client := server.Client(t)
	for name, words := range map[string]string{
		"/no/such/folder":      "no file or folder",
		"../up":                "no file or folder",
		"models/absent.gguf":   "no such file",
		"org/other":            "check the name",
		hubtest.Repo + "@nope": "no such revision",
		hubtest.Repo:           "GGUF files and no tokenizer.json",
	} {
		_, err := client.Model(t.Context(), name)
		wantError(t, err, words)
	}
	server.Requests()
	client.Offline = true
	_, err := client.Model(t.Context(), hubtest.Repo)
	wantError(t, err, "HF_HUB_OFFLINE")
	if made := server.Requests(); len(made) > 0 {
		t.Errorf("offline, it asked for %q", made)
	}
}

func TestGGUFPicksOneModel(t *testing.T) {
	many := []string{
		"m-Q4_K.gguf", "m-Q4_K_M.gguf", "m-BF16.gguf", "m-F16.gguf", "mmproj-F16.gguf", "m-UD-Q2_K_XL.gguf",
		"Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf",
	}
	drafts := []string{"m-Q8_0.gguf", "mtp-m-Q8_0.gguf", "eagle3-m-Q8_0.gguf", "draft/dflash-m-Q8_0.gguf", "m-dspark-Q8_0.gguf"}
	for _, c := range []struct {
		has         []string
		suffix      string
		want, error string
	}{
		{has: many, want: "m-Q4_K_M.gguf"},
		{has: many, suffix: ":q4_k", want: "m-Q4_K.gguf"},
		{has: many, suffix: ":F16", want: "m-F16.gguf"},
		{has: many, suffix: ":Q2_K_XL", want: "m-UD-Q2_K_XL.gguf"},
		{has: many, suffix: ":m-BF16.gguf", want: "m-BF16.gguf"},
		{has: many, suffix: ":Q8_0", want: many[6] + " " + many[7]},
		{has: many, suffix: ":Q5_0", error: "no Q5_0 GGUF"},
		{has: []string{"only.gguf", "mmproj-model.gguf"}, want: "only.gguf"},
		{has: []string{"m-Q4_0.gguf", "mtp-m-Q8_0.gguf"}, want: "m-Q4_0.gguf"},
		{has: drafts, suffix: ":Q8_0", want: "m-Q8_0.gguf"},
		{has: drafts[1:], error: "org/repo:FILE"},
		{has: []string{"m-MTP-Q8_0.gguf", "mtp-m-Q4_K_M.gguf"}, want: "m-MTP-Q8_0.gguf"},
		{has: []string{"smtp-helper-Q8_0.gguf"}, want: "smtp-helper-Q8_0.gguf"},
		{has: []string{"a.gguf", "b.gguf"}, error: "several"},
		{has: many[6:7], error: "00002-of-00002"},
		{has: []string{"model.safetensors"}, error: "--engine"},
	} {
		files := hubtest.Files{}
		for _, name := range c.has {
			files[name] = []byte(name)
		}
		server := hubtest.Start(t, files)
		client := server.Client(t)
		path, err := client.GGUF(t.Context(), hubtest.Repo+c.suffix)
		if c.error != "" {
			wantError(t, err, c.error)
			continue
		}
		parts := strings.Fields(c.want)
		if blobs := listing(client.Repo(hubtest.Repo).Blobs()); !strings.HasSuffix(path, "/"+parts[0]) || len(blobs) != len(parts) {
			t.Fatalf("%q of %q: got %q and %d blobs, %v", c.suffix, c.has, path, len(blobs), err)
		}

		server.Requests()
		folder := strings.TrimSuffix(path, parts[0])
		for _, name := range []string{hubtest.Repo + c.suffix, folder, folder + parts[len(parts)-1]} {
			if got, err := client.GGUF(t.Context(), name); got != path {
				t.Errorf("GGUF(%q) = %q, %v", name, got, err)
			}
		}
		for _, name := range []string{hubtest.Repo + c.suffix, folder} {
			if got, err := client.Model(t.Context(), name); got != path {
				t.Errorf("Model(%q) = %q, %v", name, got, err)
			}
		}
		if made := server.Requests(); len(made) > 0 {
			t.Errorf("with the file in the cache, it asked for %q", made)
		}
	}
}

func TestADraftIsTakenOnlyByItsFullName(t *testing.T) {
	client := hubtest.Start(t, hubtest.Files{"m-Q8_0.gguf": []byte("model"), "mtp-m-Q8_0.gguf": []byte("draft")}).Client(t)
	// At the second step the cache holds the draft alone.
	for _, step := range [][2]string{{":mtp-m-Q8_0.gguf", "mtp-m-Q8_0.gguf"}, {"", "m-Q8_0.gguf"}} {
		if got, err := client.GGUF(t.Context(), hubtest.Repo+step[0]); filepath.Base(got) != step[1] {
			t.Errorf("%q: got %q, %v", step[0], got, err)
		}
	}
}

func TestFromEnv(t *testing.T) {
	home := t.TempDir()
	for _, name := range strings.Fields(`HF_HOME HF_HUB_CACHE HUGGINGFACE_HUB_CACHE XDG_CACHE_HOME HF_TOKEN
		HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_ENDPOINT HF_HUB_OFFLINE TRANSFORMERS_OFFLINE`) {
		t.Setenv(name, "")
	}
	write(t, filepath.Join(home, "hf", "token"), []byte("saved\n"))
	for _, step := range []struct{ name, value, want string }{
		{"HOME", home, "~/.cache/huggingface/hub  https://huggingface.co false"},
		{"XDG_CACHE_HOME", "/xdg", "/xdg/huggingface/hub  https://huggingface.co false"},
		{"HF_HOME", "~/hf", "~/hf/hub saved https://huggingface.co false"},
		{"HF_HUB_CACHE", "/models", "/models saved https://huggingface.co false"},
		{"HF_TOKEN", "given", "/models given https://huggingface.co false"},
		{"HF_ENDPOINT", "http://mirror/hf/", "/models given http://mirror/hf false"},
		{"HF_HUB_OFFLINE", "0", "/models given http://mirror/hf false"},
		{"HF_HUB_OFFLINE", "true", "/models given http://mirror/hf true"},
	} {
		t.Setenv(step.name, step.value)
		c := hub.FromEnv(nil)
		if got := fmt.Sprintln(c.Cache, c.Token, c.Endpoint, c.Offline); got != strings.Replace(step.want, "~", home, 1)+"\n" {
			t.Errorf("after %s=%s: got %s", step.name, step.value, got)
		}
	}
}

func TestHuggingFaceReadsOurCache(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t)
	server := hubtest.Start(t, model)
	client := server.Client(t)
	must(client.Model(t.Context(), hubtest.Repo))
	got := server.Run(t, client.Cache, python, "testdata/read_cache.py", hubtest.Repo, "config.json")
	if want := string(model["config.json"]) + "\n" + hubtest.Commit + "\nmain"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWeReadHuggingFacesCache(t *testing.T) {
	t.Parallel()
	hf := testenv.Path(t, "python/bin/hf")
	server := hubtest.Start(t, model)
	theirs, ours := server.Client(t), server.Client(t)
	server.Run(t, theirs.Cache, hf, "download", hubtest.Repo, "--revision", hubtest.Commit)
	server.Requests()
	dir := must(theirs.Model(t.Context(), hubtest.Repo))
	if made := server.Requests(); len(made) > 0 || len(listing(dir)) != len(model) {
		t.Errorf("got %q after the requests %q", listing(dir), made)
	}

	must(ours.Model(t.Context(), hubtest.Repo))
	stored := func(c *hub.Client) string {
		return string(must(os.ReadFile(c.Repo(hubtest.Repo).Snapshots("")[0].ManifestPath())))
	}
	if stored(ours) != stored(theirs) {
		t.Errorf("our manifest:\n%s\ntheirs:\n%s", stored(ours), stored(theirs))
	}
}
