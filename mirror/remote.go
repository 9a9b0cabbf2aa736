package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
	"github.com/ladle/ladle/store"
)

// Format is the number of the remote's layout that this package writes, and the newest that it reads.
// docs/internals/remote-format.md describes it.
const Format = 1

// A File is a *store.DB. The command also has one that calls a service.
type File interface {
	Point(ctx context.Context, remote string, other store.Version) (store.Point, error)
	SetBookmark(ctx context.Context, remote string, bookmark []byte) error
	Export(ctx context.Context, w io.Writer, opts store.ExportOptions) (store.Point, error)
	Receive(ctx context.Context, stream io.Reader, opts store.ReceiveOptions) error
	Tag(ctx context.Context, tag string, v store.Version, opts store.TagOptions) (store.Tag, error)
	Path() string
}

// Progress is told how many bytes of a phase are done. It is called from one goroutine at a time.
type Progress func(phase string, done, total int64)

// A Pushed describes one push.
type Pushed struct {
	// Number counts the remote's pushes from 1.
	Number  int64         `json:"push"`
	Time    time.Time     `json:"time"`
	Version store.Version `json:"version"`
	// Bytes is about the size of the file that a pull of it makes.
	Bytes int64 `json:"bytes"`
}

// A record is the object that publishes a push.
type record struct {
	Format     int `json:"format"`
	FileFormat int `json:"file_format"`
	Pushed
	// VersionTime identifies the commit of that version, as in store.Point.
	VersionTime int64 `json:"version_time"`
	// History is random, and the same for all pushes that continue each other.
	History string `json:"history"`
	// IDs has a random one for this push, and then those of the few before it.
	IDs    []string `json:"ids"`
	Rows   root     `json:"rows"`
	Chunks root     `json:"chunks"`
}

const (
	maxIDs         = 64
	maxRecordBytes = 1 << 20
	lastNumber     = 9_999_999_999
)

// recordKey counts down, so that the newest push comes first in a listing.
func recordKey(number int64) string { return fmt.Sprintf("pushes/%010d.json", lastNumber-number) }

// A site is a remote that has been opened.
type site struct {
	remote.Bucket
	ctx      context.Context
	url      string
	progress Progress
}

func openSite(ctx context.Context, url string, progress Progress) (*site, error) {
	if url == "" {
		return nil, errs.New(store.ErrInvalid, "the remote is empty")
	}
	if progress == nil {
		progress = func(string, int64, int64) {}
	}
	bucket, err := remote.OpenBucket(ctx, url)
	return &site{Bucket: bucket, ctx: ctx, url: url, progress: progress}, err
}

func (s *site) damaged(format string, args ...any) error {
	return errs.New(store.ErrDamaged, "the remote %s is damaged: %s", s.url, fmt.Sprintf(format, args...))
}

// records returns the pushes whose numbers a test accepts, newest first. It stops at a limit, unless that is 0.
func (s *site) records(limit int, wanted func(number int64) bool) (found []*record, err error) {
	for object, err := range s.List(s.ctx, "pushes/") {
		if err != nil {
			return nil, err
		}
		var down int64
		_, _ = fmt.Sscanf(object.Key, "pushes/%d.json", &down) // another's object fails the next test
		if number := lastNumber - down; object.Key != recordKey(number) || wanted != nil && !wanted(number) {
			continue
		}
		text := make([]byte, min(object.Size, maxRecordBytes))
		if err := s.Read(s.ctx, object.Key, text, 0); err != nil {
			return nil, err
		}
		r, err := s.parseRecord(object.Key, text)
		if err != nil {
			return nil, err
		}
		if found = append(found, r); len(found) == limit {
			break
		}
	}
	return found, nil
}

// sealed ends the start of a JSON object with its checksum, as the last key.
func sealed(start []byte) []byte {
	return fmt.Appendf(slices.Clip(start), `,"sum":"%016x"}`+"\n", xxh3.Hash(start))
}

func (s *site) parseRecord(key string, text []byte) (*record, error) {
	r := new(record)
	err := json.Unmarshal(text, r)
	switch {
	case r.Format > Format || r.FileFormat > store.Format:
		return nil, errs.New(store.ErrFormat, "%s was pushed by a newer Ladle: it has the layout %d and the file format %d, and this one reads up to %d and %d",
			s.url, r.Format, r.FileFormat, Format, store.Format)
	case !bytes.Equal(text, sealed(text[:max(len(text)-len(sealed(nil)), 0)])):
		return nil, s.damaged("%s has a wrong checksum", key)
	case err != nil || r.Format < 1 || key != recordKey(r.Number) || r.History == "" || len(r.IDs) == 0 || r.Rows.Count < 1:
		return nil, s.damaged("%s does not describe a push", key)
	}
	return r, nil
}

// newest returns nil if nothing has been pushed.
func (s *site) newest() (*record, error) {
	found, err := s.records(1, nil)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// record returns the push of a number, or for 0 the newest.
func (s *site) record(number int64) (*record, error) {
	found, err := s.records(1, func(n int64) bool { return number == 0 || n == number })
	switch {
	case err != nil:
		return nil, err
	case len(found) > 0:
		return found[0], nil
	case number != 0:
		return nil, errs.New(store.ErrNotFound, "%s has no push %d", s.url, number)
	}
	return nil, s.errEmpty()
}

// ErrEmpty is a remote that nothing has been pushed to. It is a store.ErrNotFound too.
var ErrEmpty = errs.New(store.ErrNotFound, "nothing has been pushed")

func (s *site) errEmpty() error {
	if strings.HasSuffix(s.url, ".ladle") {
		return errs.New(ErrEmpty, "nothing has been pushed to %s; if that is a backup, it is no remote, and a plain copy fetches it", s.url)
	}
	return errs.New(ErrEmpty, "nothing has been pushed to %s", s.url)
}

// Pushes lists the pushes that a remote has kept, newest first.
func Pushes(ctx context.Context, url string) (pushes []Pushed, err error) {
	s, err := openSite(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	records, err := s.records(0, nil)
	for _, r := range records {
		pushes = append(pushes, r.Pushed)
	}
	if err == nil && pushes == nil {
		err = s.errEmpty()
	}
	return pushes, err
}
