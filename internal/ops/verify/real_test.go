package verify

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"gasket/internal/testing/hubtest"
	"gasket/internal/testing/testenv"
	"gasket/internal/weights/hub"
)

const (
	realRepo    = "HuggingFaceTB/SmolLM2-135M-Instruct"
	realWeights = "model.safetensors"
)

// copyOfDownload uses hard links where it can, since folder's methods never write in place.
func copyOfDownload(t *testing.T) (*hub.Client, folder) {
	source, client := testenv.Path(t, "hf-download"), &hub.Client{Cache: t.TempDir()}
	check(fs.WalkDir(os.DirFS(source), ".", func(name string, entry fs.DirEntry, err error) error {
		from, to := filepath.Join(source, name), filepath.Join(client.Cache, name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(to, 0o777)
		case entry.Type() == fs.ModeSymlink:
			return os.Symlink(must(os.Readlink(from)), to)
		case os.Link(from, to) == nil:
			return nil
		}
		return os.WriteFile(to, must(os.ReadFile(from)), 0o666)
	}))
	return client, folder(client.Repo(realRepo).Snapshots("main")[0].Dir())
}

// spoil overwrites a private copy of the real weights, without holding them in memory.
func spoil(f folder, with []byte) {
	original := must(os.Open(f.path(realWeights)))
	defer func() { _ = original.Close() }()
	f.put(realWeights, nil)
	copied := must(os.OpenFile(f.path(realWeights), os.O_WRONLY, 0))
	must(copied.ReadFrom(original))
	must(copied.WriteAt(with, 200_000_000))
	check(copied.Close())
}

// dropShard makes the real weights the first of two shards.
func dropShard(f folder) {
	shards := map[string]string{"lm_head.weight": "model-2.safetensors"}
	for _, tensor := range (&file{path: f.path(realWeights)}).tensors() {
		shards[tensor.name] = realWeights
	}
	f.put(indexName, must(json.Marshal(map[string]map[string]string{weightMap: shards})))
}

func TestRealDownload(t *testing.T) {
	client, _ := copyOfDownload(t)
	if model := expect(t, client, Options{Target: realRepo}, ""); model.Matched != model.Files || model.Bytes < 269_060_552 {
		t.Errorf("got %+v", model)
	}
	for want, do := range map[string]func(folder){
		"model.safetensors cut_short":           func(f folder) { f.cut(realWeights, 1<<20) },
		"model.safetensors wrong_bytes":         func(f folder) { spoil(f, []byte("wrong")) },
		"model.safetensors zeros":               func(f folder) { spoil(f, make([]byte, 1<<20)) },
		"model.safetensors lfs_pointer":         func(f folder) { f.put(realWeights, []byte(lfsPointer)) },
		"model.safetensors web_page":            func(f folder) { f.put(realWeights, []byte(webPage)) },
		"model.safetensors dangling_link":       func(f folder) { check(os.Remove(f.blob(realWeights))) },
		"model.safetensors unfinished_download": func(f folder) { f.interrupt(realWeights) },
		"model.safetensors missing_file":        func(f folder) { check(os.Remove(f.path(realWeights))) },
		"model-2.safetensors missing_shard":     dropShard,
	} {
		t.Run(want, func(t *testing.T) {
			client, snapshot := copyOfDownload(t)
			do(snapshot)
			expect(t, client, Options{Target: realRepo}, want)
		})
	}
}

func TestRepairCommandMendsWhatHFDownloaded(t *testing.T) {
	hf := testenv.Path(t, "python/bin/hf")
	t.Setenv("PATH", filepath.Dir(hf)+string(os.PathListSeparator)+os.Getenv("PATH"))
	server := hubtest.Start(t, sampleFiles())
	client, local := server.Client(t), filepath.Join(t.TempDir(), "my model")
	server.Run(t, client.Cache, hf, "download", hubtest.Repo, "--local-dir", local)
	server.Run(t, client.Cache, hf, "download", hubtest.Repo)

	for _, dir := range []folder{folder(local), folder(client.Repo(hubtest.Repo).Snapshots("")[0].Dir())} {
		o := Options{Target: string(dir), Repo: hubtest.Repo}
		dir.overwrite(shard0, 5000, []byte("!"))
		dir.remove(part2)
		model := expect(t, client, o, part2+" missing_shard, "+shard0+" wrong_bytes")
		server.Requests()
		server.Run(t, client.Cache, "sh", "-c", model.Repair)
		if made := server.Requests(); slices.Contains(made, shard1) {
			t.Errorf("%s fetched an intact file: %q", model.Repair, made)
		}
		if model := expect(t, client, o, ""); model.Matched != len(sampleFiles()) {
			t.Errorf("matched %d files", model.Matched)
		}
	}
}
