package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"gasket/internal/term/progress"
)

var errWrongHash = errors.New("what was downloaded does not match the hub's hash")

// download puts one file into the snapshot. Nothing gets a blob's name before its hash is checked.
func (c *Client) download(ctx context.Context, s Snapshot, name string, file File) error {
	address := c.Endpoint + (&url.URL{Path: "/" + s.Repo.Name + "/resolve/" + s.Commit + "/" + name}).EscapedPath()
	digest, err := c.digestOf(ctx, address, file)
	if err != nil {
		return err
	}
	unlock, err := c.lock(ctx, s.Repo, name, digest)
	if err != nil {
		return err
	}
	defer unlock()
	if exists(filepath.Join(s.Dir(), name)) {
		return nil // Another process got there first.
	}

	bar := progress.Start(c.Progress, name, file.Size, progress.Bytes)
	defer bar.Done()
	t := &transfer{address: address, digest: digest, size: file.Size, bar: bar}
	blob := filepath.Join(s.Repo.Blobs(), string(digest))
	if !t.holds(blob) {
		if err := c.fill(ctx, t, blob); err != nil {
			return err
		}
	}
	return s.link(name, blob)
}

// digestOf asks about the one file where the listing hides its hash.
func (c *Client) digestOf(ctx context.Context, address string, file File) (Digest, error) {
	digest := file.Digest()
	if digest.Valid() {
		return digest, nil
	}
	err := c.retry(ctx, func() error {
		return c.do(ctx, request{method: http.MethodHead, address: address}, func(reply *http.Response) error {
			tag := cmp.Or(reply.Header.Get("X-Linked-Etag"), reply.Header.Get("ETag"))
			if digest = Digest(strings.Trim(tag, `W/"`)); !digest.Valid() {
				return fmt.Errorf("%s gives no hash to check it against", c.host())
			}
			return nil
		})
	})
	return digest, err
}

func (c *Client) fill(ctx context.Context, t *transfer, blob string) (err error) {
	if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
		return err
	}
	partial := blob + ".incomplete"
	if t.out, err = os.OpenFile(partial, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	defer func() { _ = t.out.Close() }()

	t.resumeFrom(t.out)
	err = c.finish(ctx, t)
	if errors.Is(err, errWrongHash) {
		// The fault may lie in what an earlier run left.
		t.restart()
		err = c.finish(ctx, t)
	}
	if err != nil {
		if errors.Is(err, errWrongHash) || t.have == 0 {
			_ = os.Remove(partial)
		}
		return err
	}
	if err := errors.Join(t.out.Truncate(t.size), t.out.Sync()); err != nil {
		return err
	}
	return os.Rename(partial, blob)
}

func (c *Client) finish(ctx context.Context, t *transfer) error {
	err := c.retry(ctx, func() error {
		if t.have == t.size {
			return nil
		}
		before := t.have
		err := c.do(ctx, request{http.MethodGet, t.address, t.have}, t.receive)
		if failure, ok := errors.AsType[*transientError](err); ok {
			failure.advanced = t.have > before
		}
		return err
	})
	if err == nil && !t.digest.Matches(t.hash) {
		return errWrongHash
	}
	return err
}

// transfer is a file on its way, hashed as far as it has come.
type transfer struct {
	address    string
	digest     Digest
	size, have int64
	hash       hash.Hash
	out        *os.File
	bar        *progress.Bar
}

func (t *transfer) restart() {
	t.bar.Add(-t.have)
	t.have, t.hash = 0, t.digest.Hasher(t.size)
}

// resumeFrom starts from the bytes on disk. Those that cannot be read are downloaded.
func (t *transfer) resumeFrom(file io.Reader) {
	t.restart()
	t.have, _ = io.Copy(io.MultiWriter(t.hash, t.bar), io.LimitReader(file, t.size))
}

// holds reports whether the blob is there already, as when another commit has the same file.
func (t *transfer) holds(blob string) bool {
	file, err := os.Open(blob)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	t.resumeFrom(file)
	info, err := file.Stat()
	return err == nil && info.Size() == t.size && t.digest.Matches(t.hash)
}

func (t *transfer) receive(reply *http.Response) error {
	if reply.StatusCode != http.StatusPartialContent {
		t.restart()
	}
	// Writing at an offset keeps the file intact even where a lock does not keep another process out.
	out := io.MultiWriter(io.NewOffsetWriter(t.out, t.have), t.hash, t.bar)
	n, err := io.Copy(out, io.LimitReader(reply.Body, t.size-t.have))
	t.have += n
	if err == nil && t.have < t.size {
		// A whole reply of the wrong size is some other file, such as a proxy's page.
		if reply.ContentLength >= 0 && reply.StatusCode == http.StatusOK {
			return errWrongHash
		}
		return &transientError{error: fmt.Errorf("the download ended at %d of %d bytes", t.have, t.size)}
	}
	return err
}
