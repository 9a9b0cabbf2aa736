package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/transfer"
	"github.com/ladle/ladle/store"
)

// PushOptions are the settings of Push.
type PushOptions struct {
	// Force pushes a file that does not continue the remote's history. The older pushes stay until they are pruned.
	Force bool
	// Fresh sends everything again, so that Prune can then free every older pack.
	Fresh    bool
	Progress Progress
}

// A PushReport says what Push did.
type PushReport struct {
	Pushed
	// Sent counts the bytes of packs. UpToDate says that the remote had the same content, so no push was made.
	Sent     int64 `json:"sent"`
	UpToDate bool  `json:"up_to_date"`
}

// Push sends what a remote lacks of a file's kept versions and tags, and then publishes them with one conditional put.
// The file may be read and written meanwhile. A push that fails leaves the last one whole, and the next reuses what it
// has sent. Compaction changes nothing that a push sends.
//
// It fails with ErrDiverged if the remote has a commit that the file lacks, or a tag that it cannot take, or if another push is published
// first.
func Push(ctx context.Context, file File, url string, opts PushOptions) (report PushReport, err error) {
	s, err := openSite(ctx, url, opts.Progress)
	if err != nil {
		return report, err
	}
	p := &pusher{site: s, file: file, opts: opts, known: map[key]ref{}}
	for _, step := range []func() error{p.probe, p.checkHistory, p.findKnown, p.send, p.publish} {
		if err := step(); err != nil {
			return report, errs.ForGo(err, url, file.Path())
		}
	}
	return p.report, nil
}

// A pusher is one run of Push.
type pusher struct {
	*site
	file File
	opts PushOptions

	last     *record       // nil before the first push
	base     store.Version // the last push's, if this one continues it
	bookmark bookmark
	next     record
	known    map[key]ref // the blobs that the remote has
	has      []byte      // the keys of those that may be chunks
	tags     []store.Tag
	report   PushReport
}

// Marker is the name of an object that every remote has, and that says what it is.
const Marker = "ladle-remote.txt"

// probe shows that the server honours a condition, by putting the marker where it is already.
func (p *pusher) probe() error {
	text := []byte("This is a Ladle remote. 'ladle pull' makes a file of it, and 'ladle prune' frees its old pushes.\n")
	for range 2 {
		if err := p.PutNew(p.ctx, Marker, text); errors.Is(err, store.ErrExists) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return errs.New(store.ErrInvalid, "the server of %s ignores the condition of a put, so two pushes could overwrite each other; use one that honours it", p.url)
}

// checkHistory refuses a remote that has something which the file lacks.
func (p *pusher) checkHistory() (err error) {
	p.next = record{Format: Format, FileFormat: store.Format, Pushed: Pushed{Number: 1}, History: rand.Text(), IDs: []string{rand.Text()[:16]}}
	if p.last, err = p.newest(); p.last == nil {
		return err
	}
	last := p.last
	p.next.Number = last.Number + 1
	st, err := standingOf(p.ctx, p.file, last)
	if err == nil {
		p.base = last.Version
		err = p.refusal(st)
	}
	if err == nil {
		p.bookmark = st.bookmark
		p.next.History, p.next.IDs = last.History, append(p.next.IDs, last.IDs[:min(len(last.IDs), maxIDs-1)]...)
	}
	if p.opts.Force && errors.Is(err, ErrDiverged) {
		p.base = 0
		return nil // the push starts a new history
	}
	return err
}

func (p *pusher) refusal(st standing) error {
	const force = "push to another URL, or replace the remote's with ‹force=true›"
	switch last, path := p.last, p.file.Path(); {
	case st.Partial:
		return errs.New(ErrDiverged, "%s has only a part of %s, and would drop the rest; pull it all first, or "+force, path, p.url)
	case st.knows(last):
		return nil
	case !st.hasCommitOf(last):
		return errs.New(ErrDiverged, "%s is at a version %d that %s does not have, so another job or person has pushed there; pull it if the file is only behind, or else "+force, p.url, last.Version, path)
	}

	// The file has every commit, but has not seen this push, which may have set tags.
	pull := &puller{site: p.site, record: p.last, file: p.file, path: p.file.Path(), own: st}
	defer pull.close()
	if err := pull.fetchRows(nil); err != nil {
		return err
	}
	return pull.adoptTags()
}

// findKnown lists the blobs that need not be sent: those of the last push, and those that an earlier try of this one
// has left.
func (p *pusher) findKnown() error {
	packs, err := p.packs()
	if err != nil {
		return err
	}
	add := func(refs []ref, mayBeChunks bool) {
		for _, r := range refs {
			if _, twice := p.known[r.key]; twice || packs[r.pack] < r.end() {
				continue
			}
			if p.known[r.key] = r; mayBeChunks {
				p.has = append(p.has, r.key[:]...)
			}
		}
	}
	if p.last != nil && !p.opts.Fresh {
		c, err := p.readContent(p.last)
		if err != nil && !errors.Is(err, store.ErrDamaged) { // sending it all again mends that
			return err
		}
		add(c.chunks, true)
		add(slices.Concat(c.segments, c.nodes), false)
	}
	for id, size := range packs {
		if id.push == uint64(p.next.Number) {
			refs, err := p.readIndex(id, size)
			if err != nil {
				return err
			}
			add(refs, true)
		}
	}
	return nil
}

// send exports the file into packs. Rows and chunks have packs of their own, since they go out of use at different times.
func (p *pusher) send() error {
	u := p.newUploader(p.next.Number)
	small, large := &packer{uploader: u}, &packer{uploader: u, first: packBytes}
	keep := func(blob []byte, fill func(dst []byte) []byte) (r ref, err error) {
		k := hashOf(blob)
		if r, has := p.known[k]; has {
			return r, nil
		}
		return small.add(k, len(blob)+len(blob)>>7+64, func(dst []byte) ([]byte, error) { return fill(dst), nil })
	}
	keepNode := func(node []byte) (ref, error) {
		return keep(node, func(dst []byte) []byte { return append(dst, node...) })
	}
	point, err := u.export(p.file, store.ExportOptions{Has: p.has}, func(in *transfer.Reader) error {
		var segments []ref
		chunks, err := cutSegments(in, func(segment []byte) error {
			r, err := keep(segment, func(dst []byte) []byte { return encoder().EncodeAll(segment, dst) })
			segments, p.next.Bytes = append(segments, r), p.next.Bytes+int64(len(segment))
			return err
		})
		if err == nil {
			p.next.Rows, err = writeTree(segments, keepNode)
		}
		var refs []ref
		if err == nil {
			refs, err = p.sendChunks(in, chunks, large)
		}
		if err == nil {
			p.next.Chunks, err = writeTree(refs, keepNode)
		}
		if err != nil {
			return err
		}
		return cmp.Or(large.flush(), small.flush())
	})
	if err := cmp.Or(u.group.Wait(), err); err != nil {
		return err
	}
	p.next.Version, p.next.VersionTime, p.tags, p.report.Sent = point.Head, point.Time, point.Tags, u.sent
	return nil
}

// sendChunks reads the rest of a stream, and returns where each of its chunks lies.
func (p *pusher) sendChunks(in *transfer.Reader, chunks []listed, to *packer) (refs []ref, err error) {
	to.mu.Lock()
	for _, c := range chunks {
		p.next.Bytes += c.size
		if _, has := p.known[c.key]; !has {
			to.total += c.size
		}
	}
	to.first = int(min(to.total+to.total>>4, packBytes))
	to.mu.Unlock()
	for _, c := range chunks {
		r, has := p.known[c.key]
		if !has && (in.Kind != transfer.Chunk || key(in.Key) != c.key) {
			return nil, fmt.Errorf("the export of %s lacks a chunk that it lists", p.file.Path())
		}
		if !has {
			if r, err = to.add(c.key, in.Size, in.Value); err == nil {
				err = in.Next()
			}
		}
		if err != nil {
			return nil, err
		}
		refs = append(refs, r)
	}
	return refs, nil
}

// publish puts the record, on the condition that no other push has taken its number.
func (p *pusher) publish() error {
	next := &p.next
	if last := p.last; last != nil && next.History == last.History && slices.Equal(next.Rows.Ref, last.Rows.Ref) && slices.Equal(next.Chunks.Ref, last.Chunks.Ref) {
		p.report.Pushed, p.report.UpToDate = last.Pushed, true
		if slices.ContainsFunc(p.bookmark.Marks, last.is) && slices.Equal(p.bookmark.BaseTags, hashTags(p.tags)) {
			return nil
		}
		return p.remember(bookmark{Marks: []mark{last.mark(last.Version)}, BaseTags: hashTags(p.tags)})
	}
	next.Time = time.Now().UTC().Truncate(time.Millisecond)
	p.report.Pushed = next.Pushed
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}

	// The file learns of the push first, so that it knows the remote even if this process dies before it hears back.
	p.bookmark.Marks = slices.DeleteFunc(p.bookmark.Marks, func(m mark) bool { return !p.last.follows(m) })
	p.bookmark.Marks = append(p.bookmark.Marks, next.mark(next.Version))
	if err := p.remember(p.bookmark); err != nil {
		return err
	}
	if err := p.PutNew(p.ctx, recordKey(next.Number), sealed(text[:len(text)-1])); err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}

	// The number may have been taken by an earlier try of this put, or have been free only since a prune.
	newest, err := p.record(0)
	if err != nil {
		return err
	}
	if newest.History != next.History || !newest.follows(next.mark(0)) || newest.Number-next.Number >= maxIDs {
		return errs.New(ErrDiverged, "another push reached %s at the same moment, so this one was not published", p.url)
	}
	return p.remember(bookmark{Marks: []mark{next.mark(next.Version)}, BaseTags: hashTags(p.tags)})
}

// remember passes over a file that cannot be written. That has no gc either, so its commits show where it stands.
func (p *pusher) remember(b bookmark) error {
	if b.Made = p.bookmark.Made; p.next.Version > p.base {
		b.Made = p.next.Version
	}
	err := p.file.SetBookmark(p.ctx, p.next.History, b.encode())
	if errors.Is(err, store.ErrClosed) || p.ctx.Err() != nil {
		return err
	}
	return nil
}
