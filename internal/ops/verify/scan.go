package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"gasket/internal/term/progress"
	"gasket/internal/weights/hub"
)

const (
	// chunkBytes stays in a core's cache between being read and being hashed.
	chunkBytes = 256 << 10
	maxReaders = 16
)

// scan is one reading of a whole file.
type scan struct {
	path   string
	size   int64
	digest hub.Digest

	err     error
	sum     string
	matched bool
	zeroFinder
}

// scanAll reads each file once, however many snapshots share it.
func scanAll(ctx context.Context, files []*file, out io.Writer) error {
	type content struct {
		path   string
		digest hub.Digest
	}
	scans := map[content]*scan{}
	var queue []*scan
	var total int64
	for _, f := range files {
		if !f.worthScanning() {
			continue
		}
		resolved, _ := filepath.EvalSymlinks(f.path)
		key := content{cmp.Or(resolved, f.path), f.digest}
		if scans[key] == nil {
			scans[key] = &scan{path: f.path, size: f.size, digest: f.digest}
			queue = append(queue, scans[key])
			total += f.size
		}
		f.scan = scans[key]
	}

	bar := progress.Start(out, "reading", total, progress.Bytes)
	defer bar.Done()
	// One hash cannot be shared out. Starting with the largest files, and with
	// more readers than cores, keeps every core busy until the end.
	slices.SortFunc(queue, func(a, b *scan) int { return cmp.Compare(b.size, a.size) })
	var readers errgroup.Group
	readers.SetLimit(min(2*runtime.GOMAXPROCS(0), maxReaders))
	for _, s := range queue {
		readers.Go(func() error {
			s.err = s.read(ctx, bar)
			return ctx.Err()
		})
	}
	return readers.Wait()
}

func (s *scan) read(ctx context.Context, bar *progress.Bar) error {
	in, err := os.Open(s.path)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	hash := s.digest.Hasher(s.size)
	buffer := make([]byte, min(chunkBytes, s.size+1))
	for offset := int64(0); ctx.Err() == nil; {
		n, err := in.ReadAt(buffer, offset)
		if s.digest != "" {
			hash.Write(buffer[:n])
		}
		s.findZeros(buffer[:n], offset)
		offset += int64(n)
		bar.Add(int64(n))
		if errors.Is(err, io.EOF) {
			s.endRun()
			s.sum, s.matched = fmt.Sprintf("%x", hash.Sum(nil)), s.digest.Matches(hash)
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
