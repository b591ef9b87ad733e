package spec

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
)

//go:embed families/*.yaml
var families embed.FS

// builtIn is in the order of detection.
var builtIn = sync.OnceValue(func() (all []*Dialect) {
	paths, _ := fs.Glob(families, "families/*") // The pattern is valid, and embedded files can be read.
	for _, path := range paths {
		source, _ := families.ReadFile(path)
		d, err := Load(source)
		if err != nil {
			panic(fmt.Errorf("%s: %w", path, err))
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b *Dialect) int { return b.Priority - a.Priority })
	return all
})

//go:embed think.yaml
var reasonerSource []byte

// reasoner is for a model that has <think> and no calls. It is no family, since most families show its signs.
var reasoner = sync.OnceValue(func() *Dialect {
	d, err := Load(reasonerSource)
	if err != nil {
		panic(err)
	}
	return d
})

// All returns every built-in dialect.
func All() []*Dialect { return slices.Clone(builtIn()) }

// Names returns their names, sorted.
func Names() (names []string) {
	for _, d := range builtIn() {
		names = append(names, d.Name)
	}
	slices.Sort(names)
	return names
}

// Choices returns every name that Named takes, sorted.
func Choices() []string { return slices.Sorted(slices.Values(append(Names(), reasoner().Name))) }

// Named returns the built-in dialect of that name.
func Named(name string) (*Dialect, error) {
	for _, d := range append(All(), reasoner()) {
		if d.Name == name {
			return d, nil
		}
	}
	return nil, fmt.Errorf("unknown dialect %q: choose from %s", name, strings.Join(Choices(), ", "))
}

// Plain returns the dialect of a model with no markup: all that it writes is the answer.
func Plain() *Dialect {
	d, _ := Named("plain") // It is built in.
	return d
}
