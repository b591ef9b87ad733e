package verify

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gasket/internal/testing/hubtest"
	"gasket/internal/weights/gguf"
	"gasket/internal/weights/hub"
)

const (
	shard0    = "model-00000-of-00001.safetensors"
	shard1    = "model-00001-of-00001.safetensors"
	indexName = "model.safetensors.index.json"
	part1     = "Q8/m-00001-of-00002.gguf"
	part2     = "Q8/m-00002-of-00002.gguf"

	tensorBytes = 256 << 10
	lfsPointer  = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
	webPage     = "<!doctype html>\n<html><title>Sign in</title></html>"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func noise(name string) []byte {
	return bytes.Repeat([]byte(name), tensorBytes/len(name)+1)[:tensorBytes]
}

func shardOf(names ...string) []byte {
	var entries []string
	var data []byte
	for _, name := range names {
		entries = append(entries, fmt.Sprintf(`%q:{"dtype":"U8","shape":[%d],"data_offsets":[%d,%d]}`, name, tensorBytes, len(data), len(data)+tensorBytes))
		data = append(data, noise(name)...)
	}
	header := "{" + strings.Join(entries, ",") + "}"
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

func partOf(number, count, total int) []byte {
	var b gguf.Builder
	b.Number("split.no", gguf.Uint16, uint64(number))
	b.Number("split.count", gguf.Uint16, uint64(count))
	b.Number("split.tensors.count", gguf.Int32, uint64(total))
	name := fmt.Sprintf("blk.%d.ffn_up.weight", number)
	b.Tensor(name, gguf.F32, []uint64{tensorBytes / 4}, func() ([]byte, error) { return noise(name), nil })
	var file bytes.Buffer
	check(b.Write(&file))
	return file.Bytes()
}

func sampleFiles() hubtest.Files {
	return hubtest.Files{
		"README.md":      []byte("<html> is fine in a model card"),
		"config.json":    []byte(`{"time_step_limit": [0.0, Infinity]}`),
		"tokenizer.json": []byte(`{"added_tokens": [], "model": {"vocab": {"a": 0}}}`),
		"tiktoken.model": []byte("IQ== 0\nIg== 1\n"),
		indexName:        fmt.Appendf(nil, `{"metadata":{},"weight_map":{"embed":%q,"up":%[1]q,"down":%q}}`, shard0, shard1),
		shard0:           shardOf("embed", "up"),
		shard1:           shardOf("down"),
		part1:            partOf(0, 2, 2),
		part2:            partOf(1, 2, 2),
	}
}

// folder is a model to do damage to.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) blob(name string) string { return must(filepath.EvalSymlinks(f.path(name))) }

// put replaces a file's content, behind any link, and without touching other hard links to it.
func (f folder) put(name string, data []byte) {
	path, err := filepath.EvalSymlinks(f.path(name))
	if err != nil {
		path = f.path(name)
	}
	check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.RemoveAll(path), os.WriteFile(path, data, 0o666)))
}

func (f folder) overwrite(name string, offset int, with []byte) {
	data := must(os.ReadFile(f.path(name)))
	copy(data[offset:], with)
	f.put(name, data)
}

func (f folder) cut(name string, size int64) {
	file := must(os.Open(f.path(name)))
	defer func() { _ = file.Close() }()
	data := make([]byte, size)
	must(file.ReadAt(data, 0))
	f.put(name, data)
}

func (f folder) remove(names ...string) {
	for _, name := range names {
		check(errors.Join(os.RemoveAll(f.blob(name)), os.RemoveAll(f.path(name))))
	}
}

// interrupt leaves what hf leaves when it is killed while it downloads the file.
func (f folder) interrupt(name string) {
	f.cut(name, 1000)
	check(errors.Join(os.Rename(f.blob(name), f.blob(name)+".1a2b3c4d.incomplete"), os.Remove(f.path(name))))
}

func cached(t *testing.T, files hubtest.Files) (*hubtest.Hub, *hub.Client, folder) {
	server := hubtest.Start(t, files)
	client := server.Client(t)
	dir, _, err := client.Fetch(t.Context(), hub.ID{Repo: hubtest.Repo}, func(names []string) ([]string, error) { return names, nil })
	check(err)
	server.Requests()
	return server, client, folder(dir)
}

func plain(t *testing.T, files hubtest.Files) folder {
	f := folder(t.TempDir())
	for name, data := range files {
		f.put(name, data)
	}
	return f
}

// state lists all that a run could have changed.
func state(dir string) string {
	var list strings.Builder
	check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		info := must(entry.Info())
		fmt.Fprintln(&list, path, info.Size(), info.ModTime())
		return err
	}))
	return list.String()
}

// expect checks a run's damage, written as "file kind, file kind", and returns its first model.
func expect(t *testing.T, client *hub.Client, o Options, want string) Model {
	t.Helper()
	report, err := Run(t.Context(), client, o)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, model := range report.Models {
		for _, d := range model.Damage {
			found = append(found, d.File+" "+string(d.Kind))
		}
	}
	if got := strings.Join(found, ", "); got != want || report.Damaged() != (want != "") {
		var text strings.Builder
		check(report.WriteText(&text))
		t.Errorf("%+v: got %q, want %q\n%s", o, got, want, &text)
	}
	return report.Models[0]
}

func expectNote(t *testing.T, model Model, words string) {
	t.Helper()
	if !slices.ContainsFunc(model.Unchecked, func(u Unchecked) bool { return strings.Contains(u.text(), words) }) {
		t.Errorf("no note with %q in %q", words, model.Unchecked)
	}
}
