package mirror

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/transfer"
	"github.com/ladle/ladle/store"
)

// PullOptions are the settings of Clone and Pull.
type PullOptions struct {
	// At, a version or a tag, fetches only that version. Names fetches only those objects and the ones below them, as
	// g/x is below g. A file keeps what earlier pulls have chosen, and one that has everything gets everything.
	At    string
	Names []string
	// Push is the number of an older push to fetch. Zero means the newest.
	Push int64
	// SetAside, unless nil, is called to copy a file that has parted from the remote. Pull then replaces all of it, or
	// calls undo if it is in use.
	SetAside func() (undo func(), err error)
	Progress Progress
}

// A PullReport says what Clone or Pull did.
type PullReport struct {
	// Push is the number of the push, and Version is the file's newest.
	Push    int64         `json:"push"`
	Version store.Version `json:"version"`
	// At is the version that was asked for, or else the push's newest.
	At store.Version `json:"at"`
	// Fetched counts the bytes of packs, and Discarded the versions, pulled earlier, that a gc has since taken from the remote.
	Fetched   int64 `json:"fetched"`
	Discarded int64 `json:"discarded"`
	// UpToDate says that the file lacked nothing, and Ahead that it has later commits of its own.
	UpToDate bool `json:"up_to_date"`
	Ahead    bool `json:"ahead"`
	// SetAside says that the file was copied, and then replaced.
	SetAside bool `json:"set_aside"`
}

// Clone makes a new file from a remote. The file is verified, and appears whole or not at all. An existing one is
// store.ErrExists.
func Clone(ctx context.Context, url, path string, opts PullOptions) (PullReport, error) {
	return pull(ctx, url, nil, path, opts)
}

// Pull brings a file up to date with a remote, all at once or not at all, and fetches only what it lacks. The file then
// has the remote's versions and tags, and its own tags too. It may be read meanwhile.
//
// A file that has all the remote's commits and more is left as it is. If each has commits that the other lacks, the
// error is ErrDiverged. The pull is also refused if the remote has set a tag of the same name as one of the file's own,
// or has discarded a version that the file has tagged, has open, or has made itself and still keeps.
func Pull(ctx context.Context, url string, file File, opts PullOptions) (report PullReport, err error) {
	for range 3 { // another pull into the file may come first
		report, err = pull(ctx, url, file, file.Path(), opts)
		if errors.Is(err, ErrDiverged) && opts.SetAside != nil {
			if err = setAside(ctx, file, opts.SetAside); err != nil {
				break
			}
			opts.SetAside = nil
			defer func() { report.SetAside = true }()
			report, err = pull(ctx, url, file, file.Path(), opts)
		}
		if !errors.Is(err, store.ErrConflict) || errors.Is(err, ErrDiverged) {
			break
		}
	}
	return report, err
}

// setAside empties a file, unless it has changed since before it was copied.
func setAside(ctx context.Context, file File, copyIt func() (undo func(), err error)) error {
	point, err := file.Point(ctx, "", 0)
	if err != nil {
		return err
	}
	undo, err := copyIt()
	if err != nil {
		return err
	}
	err = file.Receive(ctx, strings.NewReader(""), store.ReceiveOptions{Head: point.Head, Tags: point.Tags, Clear: true})
	if errors.Is(err, store.ErrLocked) || errors.Is(err, store.ErrConflict) {
		undo()
	}
	return err
}

// Open opens a remote's newest push for reading, as a file that fetches each chunk when it is read. That suits listing
// its objects and history. Call done in place of Close.
func Open(ctx context.Context, url string) (_ *store.DB, done func(), err error) {
	s, err := openSite(ctx, url, nil)
	if err != nil {
		return nil, nil, err
	}
	p := &puller{site: s}
	if p.record, err = s.record(0); err == nil {
		err = p.fetchRows(nil)
	}
	if err == nil {
		err = p.openImage()
	}
	if err != nil {
		p.close()
		return nil, nil, err
	}
	return p.image, p.close, nil
}

// A puller is one run of Clone or Pull.
type puller struct {
	*site
	record *record
	file   File // nil if it is to be made
	path   string
	dir    string // for temporary files
	opts   PullOptions
	own    standing
	report PullReport

	chunks map[key]ref  // of the push
	has    map[key]bool // the chunks of the file
	rows   *spool       // of the push, or of what is chosen of it
	listed []listed     // by those rows
	image  *store.DB    // nil until it is needed

	receive store.ReceiveOptions
	closers []func()
}

func (p *puller) close() {
	for _, fn := range slices.Backward(p.closers) {
		fn()
	}
}

func pull(ctx context.Context, url string, file File, path string, opts PullOptions) (PullReport, error) {
	s, err := openSite(ctx, url, opts.Progress)
	if err != nil {
		return PullReport{}, err
	}
	p := &puller{site: s, file: file, path: path, dir: filepath.Dir(path), opts: opts}
	defer p.close()
	if p.record, err = s.record(opts.Push); err == nil && file != nil {
		p.own, err = standingOf(ctx, file, p.record)
	}
	if err != nil {
		return PullReport{}, err
	}
	r, own := p.record, &p.own
	p.report = PullReport{Push: r.Number, Version: own.Head, At: r.Version, Ahead: own.Head > r.Version && own.hasCommitOf(r)}
	p.report.UpToDate = file != nil && !own.Partial && (p.report.Ahead || own.knows(r))
	steps := []func() error{p.checkHistory, p.choose, p.apply}
	if p.report.UpToDate {
		if own.knows(r) && opts.At == "" && len(opts.Names) == 0 {
			return p.report, nil
		}
		steps = []func() error{p.adoptTags, func() error {
			_, err := p.resolve()
			return err
		}}
	}
	for _, step := range slices.Insert(steps, 0, func() error { return p.fetchRows(file) }) {
		if err := step(); err != nil {
			return PullReport{}, errs.ForGo(err, url, path)
		}
	}
	return p.report, nil
}

// checkHistory refuses a file that has a commit which the push lacks.
func (p *puller) checkHistory() error {
	own := &p.own
	if own.Head == 0 {
		return nil
	}
	if err := p.openImage(); err != nil {
		return err
	}
	theirs, err := p.image.Point(p.ctx, "", own.Head)
	marked := slices.ContainsFunc(own.Marks, func(m mark) bool { return m.Version == own.Head && p.record.follows(m) })
	if err != nil || theirs.OtherTime == own.Time || marked {
		return err
	}
	return errs.New(ErrDiverged, "%s is at a version %d that %s does not have, and a pull never drops a commit; pull into a new file, or move its content to one with ‹set_aside›", p.path, own.Head, p.url)
}

// apply gives the file the rows, and the chunks that it lacks.
func (p *puller) apply() error {
	if p.report.UpToDate {
		return nil
	}
	var missing []ref
	var done, total int64
	for _, c := range p.listed {
		if r, found := p.chunks[c.key]; !found {
			return p.damaged("push %d lacks a chunk that it lists", p.record.Number)
		} else if !p.has[c.key] {
			missing, total = append(missing, r), total+int64(r.length)
		}
	}
	return pipe(func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 64<<10)
		if _, err := io.Copy(out, p.rows.reader()); err != nil {
			return err
		}
		fetched, err := p.fetch(missing, func(r ref, value []byte) error {
			done += int64(len(value))
			p.progress("pulling", done, total)
			return transfer.Write(out, transfer.Chunk, r.key[:], value)
		})
		if p.report.Fetched += fetched; err != nil {
			return err
		}
		return cmp.Or(transfer.Write(out, transfer.End, nil, nil), out.Flush())
	}, func(stream io.Reader) error {
		if p.file == nil {
			return store.CreateFrom(p.ctx, p.path, stream, p.receive)
		}
		return p.file.Receive(p.ctx, stream, p.receive)
	})
}
