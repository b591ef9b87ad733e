package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gasket/internal/term/escape"
	"gasket/internal/testing/hubtest"
	"gasket/internal/weights/hub"
)

// Each damage is done to a cache with its manifest, to one without, and to a plain folder, which has no hashes.
func TestDamage(t *testing.T) {
	const same = "="
	for name, c := range map[string]struct {
		do                  func(folder)
		file                string
		cache, quick, plain Kind
	}{
		"none":              {func(folder) {}, "", "", "", ""},
		"cut in the data":   {func(f folder) { f.cut(shard1, 5000) }, shard1, CutShort, same, same},
		"cut in the header": {func(f folder) { f.cut(shard1, 20) }, shard1, CutShort, same, same},
		"cut to nothing":    {func(f folder) { f.put(shard1, nil) }, shard1, CutShort, same, same},
		"cut GGUF":          {func(f folder) { f.cut(part2, 5000) }, part2, CutShort, same, same},
		"cut JSON":          {func(f folder) { f.cut("tokenizer.json", 30) }, "tokenizer.json", CutShort, same, same},
		"cut index":         {func(f folder) { f.cut(indexName, 60) }, indexName, CutShort, same, same},
		"one wrong byte":    {func(f folder) { f.overwrite(shard1, 5000, []byte("!")) }, shard1, WrongBytes, "", ""},
		"a wrong card":      {func(f folder) { f.overwrite("README.md", 9, []byte("!")) }, "README.md", WrongBytes, "", ""},
		"a wrong header":    {func(f folder) { f.overwrite(shard1, 9, []byte("!")) }, shard1, WrongBytes, Malformed, Malformed},
		"wrong ranks":       {func(f folder) { f.overwrite("tiktoken.model", 8, []byte("!")) }, "tiktoken.model", WrongBytes, Malformed, Malformed},
		"no vocabulary":     {func(f folder) { f.overwrite("tokenizer.json", 22, []byte("error")) }, "tokenizer.json", WrongBytes, Malformed, Malformed},
		"a page of zeros":   {func(f folder) { f.overwrite(shard1, 5000, make([]byte, 4096)) }, shard1, Zeros, "", ""},
		"a zeroed tensor":   {func(f folder) { f.overwrite(shard1, 200, make([]byte, tensorBytes)) }, shard1, Zeros, "", same},
		"a zeroed GGUF":     {func(f folder) { f.overwrite(part1, 300, make([]byte, tensorBytes)) }, part1, Zeros, "", same},
		"zeroed embeddings": {func(f folder) { f.overwrite(shard0, 300, make([]byte, 200<<10)) }, shard0, Zeros, "", ""},
		"a zeroed header":   {func(f folder) { f.overwrite(shard1, 0, make([]byte, 600)) }, shard1, Zeros, same, same},
		"zeros in JSON":     {func(f folder) { f.overwrite("config.json", 9, make([]byte, 9)) }, "config.json", Zeros, same, same},
		"an LFS pointer":    {func(f folder) { f.put(shard0, []byte(lfsPointer)) }, shard0, LFSPointer, same, same},
		"a web page":        {func(f folder) { f.put(part1, []byte(webPage)) }, part1, WebPage, same, same},
		"a missing shard":   {func(f folder) { f.remove(shard0) }, shard0, MissingShard, same, same},
		"a missing part":    {func(f folder) { f.remove(part1) }, part1, MissingShard, same, same},
		"a missing index":   {func(f folder) { f.remove(indexName) }, indexName, MissingFile, same, same},
		"a dangling link": {func(f folder) {
			f.remove(shard1)
			check(os.Symlink("../../blobs/gone", f.path(shard1)))
		}, shard1, DanglingLink, same, same},
	} {
		t.Run(name, func(t *testing.T) {
			want := func(kind Kind) string {
				if kind == "" {
					return ""
				}
				return c.file + " " + strings.Replace(string(kind), same, string(c.cache), 1)
			}
			server, client, snapshot := cached(t, sampleFiles())
			c.do(snapshot)
			before := state(client.Cache)
			expect(t, client, Options{Target: hubtest.Repo}, want(c.cache))
			expect(t, client, Options{Quick: true}, want(c.quick))
			if made := server.Requests(); len(made) > 0 || state(client.Cache) != before {
				t.Errorf("it changed the cache, or made the requests %q", made)
			}
			check(os.RemoveAll(snapshot.path("../../trees")))
			expect(t, client, Options{Target: string(snapshot)}, want(c.cache))

			dir := plain(t, sampleFiles())
			c.do(dir)
			expect(t, client, Options{Target: string(dir)}, want(c.plain))
			expect(t, client, Options{Target: string(dir), Online: true, Repo: hubtest.Repo}, want(c.cache))
		})
	}
}

func TestIndexesInBothDirections(t *testing.T) {
	for want, do := range map[string]func(folder){
		shard1 + " index_mismatch":                              func(f folder) { f.put(shard1, shardOf("down", "extra")) },
		shard0 + " index_mismatch":                              func(f folder) { f.put(shard0, shardOf("up")) },
		"model-00002-of-00003.safetensors index_mismatch":       func(f folder) { f.put("model-00002-of-00003.safetensors", shardOf("x")) },
		indexName + " malformed":                                func(f folder) { f.put(indexName, []byte(`{"weight_map":{"a":"../x"}}`)) },
		part2 + " index_mismatch":                               func(f folder) { f.put(part2, partOf(0, 2, 2)) },
		part1 + " index_mismatch":                               func(f folder) { f.put(part1, partOf(0, 2, 3)) },
		shard0 + " missing_shard, " + shard1 + " missing_shard": func(f folder) { f.remove(shard0, shard1, "Q8") },
		"": func(f folder) {
			f.put("consolidated.safetensors", shardOf("all"))
			f.put("original/"+indexName, sampleFiles()[indexName])
		},
	} {
		dir := plain(t, sampleFiles())
		do(dir)
		expect(t, &hub.Client{}, Options{Target: string(dir)}, want)
	}
}

func TestUnfinishedDownloads(t *testing.T) {
	_, client, snapshot := cached(t, sampleFiles())
	leftover := snapshot.blob(shard0) + ".incomplete"
	check(os.WriteFile(leftover, nil, 0o666))
	expectNote(t, expect(t, client, Options{}, ""), "safe to delete")

	partial := "blobs/" + filepath.Base(snapshot.blob(shard1)) + ".1a2b3c4d.incomplete"
	snapshot.interrupt(shard1)
	expect(t, client, Options{}, shard1+" unfinished_download")
	check(os.RemoveAll(snapshot.path("../../trees")))
	expect(t, client, Options{}, partial+" unfinished_download, "+shard1+" missing_shard")

	dir := plain(t, sampleFiles())
	check(os.Rename(dir.path(part2), dir.path(part2+".crdownload")))
	expect(t, client, Options{Target: string(dir)}, part2+" unfinished_download")
}

func TestFilesLeftOutOnPurposeAreNoDamage(t *testing.T) {
	client := hubtest.Start(t, sampleFiles()).Client(t)
	must(client.Model(t.Context(), hubtest.Repo))
	model := expect(t, client, Options{Target: hubtest.Repo}, "")
	expectNote(t, model, "not downloaded")
	expectNote(t, model, "no weights")
}

func TestHashComesFromTheFirstLink(t *testing.T) {
	_, client, snapshot := cached(t, sampleFiles())
	check(os.RemoveAll(snapshot.path("../../trees")))
	blob, shared := snapshot.blob(shard0), filepath.Join(client.Cache, "blobs", "ab", strings.Repeat("ab", 32))
	check(errors.Join(os.MkdirAll(filepath.Dir(shared), 0o777), os.Rename(blob, shared), os.Symlink(shared, blob)))
	if model := expect(t, client, Options{}, ""); model.Matched != len(sampleFiles()) {
		t.Errorf("matched %d files", model.Matched)
	}
}

func TestDamageAsPublishedIsNotFetchedAgain(t *testing.T) {
	files := sampleFiles()
	clear(files[shard1][:1000])
	_, client, _ := cached(t, files)
	if model := expect(t, client, Options{}, shard1+" zeros"); !model.Damage[0].Published || model.Repair != "" {
		t.Errorf("got %+v", model)
	}
}

func TestWhatCannotBeCheckedIsSaid(t *testing.T) {
	dir := plain(t, hubtest.Files{
		"config.json":       []byte("\xef\xbb\xbf{}"),
		"vocab.json":        []byte(`{"a":"` + strings.Repeat("a", 2*maxTokenBytes) + `"}`),
		"pytorch_model.bin": []byte("PK"),
	})
	model := expect(t, &hub.Client{}, Options{Target: string(dir)}, "")
	for _, words := range []string{"config.json: starts with a byte order mark", "vocab.json: too large", "format is not read", "no hash"} {
		expectNote(t, model, words)
	}
}

func TestNothingToCheckIsAnError(t *testing.T) {
	_, client, _ := cached(t, sampleFiles())
	dir := string(plain(t, sampleFiles()))
	for words, o := range map[string]Options{
		"neither a folder":  {Target: "org/other"},
		`revision "v2"`:     {Target: hubtest.Repo, Revision: "v2"},
		"holds no model":    {Target: t.TempDir()},
		"cannot be checked": {Target: plain(t, hubtest.Files{"model.tar": []byte("an archive")}).path("model.tar")},
		"add --repo":        {Target: dir, Online: true},
		"needs --online":    {Target: dir, Revision: "main"},
		"not a whole cache": {Revision: "main"},
	} {
		if _, err := Run(t.Context(), client, o); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: got %v, want %q", o, err, words)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, client, Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted run: got %v", err)
	}
}

func TestNamesStayText(t *testing.T) {
	const name = "-\x1b[2J $(id).gguf"
	dir := plain(t, hubtest.Files{name: nil})
	var text bytes.Buffer
	report := must(Run(t.Context(), &hub.Client{}, Options{Target: string(dir)}))
	check(report.WriteText(&text))
	if repair := report.Models[0].Repair; bytes.ContainsRune(text.Bytes(), '\x1b') || !strings.HasSuffix(repair, " -- "+escape.Shell(name)) {
		t.Errorf("got %q and %q", &text, repair)
	}
}

func TestQuickGGUF(t *testing.T) {
	_, _, snapshot := cached(t, sampleFiles())
	snapshot.cut(shard0, 10)
	if err := QuickGGUF(snapshot.path(part1)); err != nil {
		t.Errorf("damage to another model counts: %v", err)
	}
	snapshot.cut(part2, 5000)
	if err := QuickGGUF(snapshot.path(part1)); err == nil || !strings.Contains(err.Error(), part2+": cut short") || !strings.HasSuffix(err.Error(), "--force-download "+part2) {
		t.Errorf("got %v", err)
	}
	dir := plain(t, hubtest.Files{"no-extension": partOf(0, 1, 1)[:5000], "padded.gguf": append(partOf(0, 1, 1), make([]byte, 100)...)})
	for name, words := range map[string]string{"no-extension": "cut short", "absent.gguf": "absent.gguf: missing file", "padded.gguf": "<nil>"} {
		if got := fmt.Sprint(QuickGGUF(dir.path(name))); !strings.Contains(got, words) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func FuzzWalkJSON(f *testing.F) {
	f.Add(sampleFiles()[indexName])
	f.Add([]byte(`{"a":[{"b":"\ud83d\ude00"},1e9]} {`))
	f.Fuzz(func(t *testing.T, data []byte) {
		value := jsontext.Value(data)
		valid := value.Kind() == '{' && value.IsValid(jsontext.AllowDuplicateNames(true))
		err := walkJSON(bytes.NewReader(data), "", func(string, string) error { return nil })
		if !errors.Is(err, errTooLarge) && valid != (err == nil) {
			t.Errorf("%q: got %v", data, err)
		}
	})
}

func TestASentencePieceModelIsNotReadAsText(t *testing.T) {
	for _, name := range []string{"tokenizer.model", "tokenizer.model.v3"} {
		if role := roleOf(name); role == jsonFile || role == textFile || isWeights(name) {
			t.Errorf("%s has the role %d", name, role)
		}
	}
}
