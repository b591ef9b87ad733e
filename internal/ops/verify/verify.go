// Package verify looks for damage in a model's files. It changes nothing.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gasket/internal/term/escape"
	"gasket/internal/weights/hub"
)

// unknownRepo stands in a repair command for a model whose files do not say where they came from.
const unknownRepo = "ORG/REPO"

// plainWord needs no quotes in a shell.
var plainWord = regexp.MustCompile(`^[\w./-]+$`)

// Options says what to check, and how far.
type Options struct {
	// Target is a Hub id, a folder or a file. If it is empty, the whole cache is checked.
	Target   string
	Revision string
	// Repo is the Hub id of a plain folder.
	Repo string
	// Online takes the list of files and their hashes from the hub.
	Online bool
	// Quick reads no more than headers and small files.
	Quick bool
}

// Run checks the target. Damage goes in the report: an error means that there was nothing to check,
// or that the run could not finish. The client's hub is contacted only with Options.Online.
func Run(ctx context.Context, client *hub.Client, o Options) (*Report, error) {
	targets, err := findTargets(client, o)
	if err != nil {
		return nil, err
	}
	var files []*file
	for _, t := range targets {
		if o.Online {
			if err := t.askHub(ctx, client, o.Revision); err != nil {
				return nil, err
			}
		}
		if err := t.inspect(ctx); err != nil {
			return nil, err
		}
		files = append(files, t.files...)
	}
	if !o.Quick {
		if err := scanAll(ctx, files, client.Progress); err != nil {
			return nil, err
		}
	}
	report := &Report{Version: formatVersion}
	for _, t := range targets {
		t.conclude(o.Quick)
		t.Repair = t.repair(client)
		report.Models = append(report.Models, t.Model)
	}
	return report, nil
}

// QuickGGUF returns an error if a GGUF file, or another part of the same model, shows damage without being hashed.
func QuickGGUF(path string) error {
	client := hub.FromEnv(nil)
	t := fileTarget(path)
	if err := t.inspect(context.Background()); err != nil {
		return err
	}
	if t.conclude(true); len(t.Damage) == 0 {
		return nil
	}
	advice := "download it again"
	if repair := t.repair(client); t.Repo != "" && repair != "" {
		advice = "to fetch it again: " + repair
	}
	return errors.New(escape.Terminal(fmt.Sprintf("the model in %s is damaged: %s; %s", t.Path, t.Damage[0], advice)))
}

// inspect does all that needs no hashing. It reads one file at a time, which bounds memory.
func (t *target) inspect(ctx context.Context) error {
	if err := t.listFiles(); err != nil {
		return err
	}
	for _, f := range t.files {
		if err := ctx.Err(); err != nil {
			return err
		}
		f.inspect()
		if t.only != nil && f.readable && f.role == other && f.digest == "" && f.fault == nil {
			return fmt.Errorf("%s cannot be checked: it is not a GGUF, a safetensors file or a model's config, and no hash of it is known", f.path)
		}
	}
	return nil
}

// conclude judges each file, and then the set. The more exact finding comes first.
func (t *target) conclude(quick bool) {
	for _, f := range t.files {
		t.Files++
		t.Bytes += f.size
		if f.matched() {
			t.Matched++
		}
		if damage := f.verdict(); damage != nil {
			damage.File = f.name
			t.damaged(*damage)
			continue
		}
		for _, limit := range f.limits {
			t.unchecked(limit, f.name)
		}
		if !quick && f.digest == "" && f.role != other {
			t.unchecked("no hash to compare with, so wrong bytes can go unseen (try --online)", f.name)
		}
	}
	t.checkUnfinished()
	t.checkSplits()
	t.checkIndexes()
	t.checkAbsent()
	if quick {
		t.unchecked("nothing was hashed (--quick), so wrong bytes and zeros can go unseen")
	}
	slices.SortStableFunc(t.Damage, func(a, b Damage) int { return cmp.Compare(a.File, b.File) })
}

// repair needs --force-download, because hf trusts any file that it already has.
func (t *target) repair(client *hub.Client) string {
	names := slices.Compact(slices.Clone(t.doubted))
	resume := false
	for _, d := range t.Damage {
		if partial := isPartial(d.File); partial || d.Published {
			resume = resume || partial
		} else if _, listed := t.manifest[d.File]; listed || t.manifest == nil {
			names = append(names, d.File)
		}
	}
	if len(names) == 0 && !resume {
		return ""
	}

	words := []string{"hf", "download", cmp.Or(t.Repo, unknownRepo)}
	if t.Commit != "" {
		words = append(words, "--revision", t.Commit)
	}
	if t.snapshot == nil {
		words = append(words, "--local-dir", t.Path)
	} else if cache := filepath.Dir(t.snapshot.Repo.Dir); cache != absolute(client.Cache) {
		words = append(words, "--cache-dir", cache)
	}
	if len(names) > 0 {
		words = append(words, "--force-download")
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		words = append(words, "--")
	}
	words = append(words, names...)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = escape.Shell(word)
		}
	}
	return strings.Join(words, " ")
}
