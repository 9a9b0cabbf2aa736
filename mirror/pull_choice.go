package mirror

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// choose narrows the rows to what is asked for, and decides on the tags and the bookmark.
func (p *puller) choose() error {
	own, r := &p.own, p.record
	mine := bookmark{Made: own.Made, Partial: (p.opts.At != "" || len(p.opts.Names) > 0) && (own.Head == 0 || own.Partial)}
	if err := p.openImage(); err != nil {
		return err
	}
	chosen, err := p.resolve()
	if err != nil {
		return err
	}
	theirs, err := p.image.Point(p.ctx, "", 0)
	if err != nil {
		return err
	}
	if err := p.countDiscarded(theirs); err != nil {
		return err
	}
	p.report.Version = r.Version
	if mine.Partial {
		if len(p.opts.Names) > 0 && (own.Head == 0 || len(own.Names) > 0) {
			mine.Names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.Names, p.opts.Names))))
		}
		if chosen, err = p.narrow(chosen, mine.Names); err != nil {
			return err
		}
		p.report.Version = slices.Max(chosen.Versions)
		if p.rows, _, p.listed, err = p.spoolRows(p.image, chosen); err != nil {
			return err
		}
	}
	keep, err := p.ownTags(theirs.Tags, mine.Names)
	mine.Marks, mine.BaseTags = []mark{r.mark(p.report.Version)}, hashTags(theirs.Tags)
	p.receive = store.ReceiveOptions{Head: own.Head, Tags: own.Tags, Keep: keep, Remote: r.History, Bookmark: mine.encode()}
	p.report.UpToDate = bytes.Equal(p.receive.Bookmark, own.Bookmark) && !slices.ContainsFunc(chosen.Versions, func(v store.Version) bool {
		return v != own.Head && !slices.Contains(own.Spared, v)
	})
	return err
}

// countDiscarded counts the file's versions that a gc has taken from the push. It refuses any that the file has made.
func (p *puller) countDiscarded(theirs store.Point) error {
	own := &p.own
	lost := slices.Clone(own.Spared)
	for v := max(own.Floor, 1); v <= own.Head && v < theirs.Floor; v++ {
		lost = append(lost, v)
	}
	lost = slices.DeleteFunc(lost, func(v store.Version) bool {
		_, isSpared := slices.BinarySearch(theirs.Spared, v)
		return isSpared || v >= theirs.Floor
	})
	if p.report.Discarded = int64(len(lost)); len(lost) > 0 && lost[0] <= own.Made {
		return errs.New(ErrDiverged, "a gc has taken version %d from %s, and a pull never drops a commit that %s has made; discard it there too with a gc, or move the file's content to another with ‹set_aside›",
			lost[0], p.url, p.path)
	}
	return nil
}

// isChosen reports whether a name is one of some, or is below one. All are chosen if there are none.
func isChosen(names []string, name string) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(chosen string) bool { return name == chosen || strings.HasPrefix(name, chosen+"/") })
}

// objectsAt lists the chosen objects of the push at a version. One that has expired there is store.ErrDiscarded.
func (p *puller) objectsAt(v store.Version, names []string) (found []string, err error) {
	snap, err := p.image.SnapshotAt(v)
	if err != nil {
		return nil, err
	}
	defer snap.Close()
	infos, err := snap.List(p.ctx)
	for _, info := range infos {
		if !isChosen(names, info.Name) {
			continue
		}
		if found = append(found, info.Name); info.Expired {
			return nil, errs.New(store.ErrDiscarded, "%q has expired at version %d of %s", info.Name, v, p.url)
		}
	}
	return found, err
}

// resolve checks that the push has what the options name, and returns that version.
func (p *puller) resolve() (chosen store.ExportOptions, err error) {
	at := p.record.Version
	if p.opts.At != "" {
		if at, err = p.image.Resolve(p.opts.At); err != nil {
			return chosen, err
		}
	}
	p.report.At = at
	found, err := p.objectsAt(at, p.opts.Names)
	for _, name := range p.opts.Names {
		if err == nil && !slices.ContainsFunc(found, func(other string) bool { return isChosen([]string{name}, other) }) {
			err = errs.New(store.ErrNotFound, "%s has no object %q at version %d", p.url, name, at)
		}
	}
	return store.ExportOptions{Versions: []store.Version{at}}, err
}

// narrow adds the versions that the file has, as far as the push has them too, and lists the chosen objects of all.
func (p *puller) narrow(asked store.ExportOptions, names []string) (chosen store.ExportOptions, err error) {
	at := asked.Versions[0]
	for _, v := range slices.Concat(asked.Versions, p.own.Spared, []store.Version{p.own.Head}) {
		found, err := p.objectsAt(v, names)
		switch {
		case errors.Is(err, store.ErrDiscarded) && v != at && (v < p.own.Head || v < at):
		case err != nil:
			return chosen, err
		default:
			chosen.Versions = append(chosen.Versions, v)
			if len(names) > 0 {
				chosen.Names = append(chosen.Names, found...)
			}
		}
	}
	return chosen, nil
}
