package mirror

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// A bookmark is what a file remembers of a remote's history. It shows that the two agree even after a gc has
// discarded the commit that they last shared.
type bookmark struct {
	// Marks has the last push that the file has made or pulled. A second is one that it was about to publish.
	Marks []mark `json:"marks"`
	// BaseTags has a hash of each tag that the remote had then, so that a pull can tell the file's own.
	BaseTags []uint64 `json:"tags,omitempty"`
	// Made is the newest version that the file has made itself, of those that the remote has.
	Made store.Version `json:"made,omitempty"`
	// Partial says that only some versions were pulled. Names, unless empty, has the only objects that were.
	Partial bool     `json:"partial,omitempty"`
	Names   []string `json:"names,omitempty"`
}

// A mark says that the file, at a version, had no commit that a push lacks.
type mark struct {
	Number  int64         `json:"push"`
	ID      string        `json:"id"`
	Version store.Version `json:"version"`
}

func (r *record) mark(version store.Version) mark { return mark{r.Number, r.IDs[0], version} }

// is reports whether a mark is of this very push.
func (r *record) is(m mark) bool { return m.Number == r.Number && m.ID == r.IDs[0] }

// follows reports whether a mark is of this push or of one before it. Beyond the ids that it has, it goes by number.
func (r *record) follows(m mark) bool {
	back := r.Number - m.Number
	return back >= maxIDs || back >= 0 && back < int64(len(r.IDs)) && r.IDs[back] == m.ID
}

func (b bookmark) encode() []byte {
	text, _ := json.Marshal(b) // it has only numbers and text
	return text
}

// A standing is where a file stands towards a push.
type standing struct {
	store.Point
	bookmark
}

func standingOf(ctx context.Context, file File, r *record) (st standing, err error) {
	if st.Point, err = file.Point(ctx, r.History, r.Version); err == nil && st.Bookmark != nil {
		if err = json.Unmarshal(st.Bookmark, &st.bookmark); err != nil {
			err = errs.New(store.ErrDamaged, "%s is damaged: its bookmark of a remote: %v", file.Path(), err)
		}
	} else if err == nil {
		st.Made = min(st.Head, r.Version) // nothing says that it has pulled any
	}
	return st, err
}

// knows reports whether the file has made or pulled the push.
func (st standing) knows(r *record) bool { return slices.ContainsFunc(st.Marks, r.is) }

// hasCommitOf reports whether the file's history has the push's newest commit.
func (st standing) hasCommitOf(r *record) bool {
	shared := slices.ContainsFunc(st.Marks, func(m mark) bool { return m.Version == r.Version && r.follows(m) })
	return r.Version == 0 || st.OtherTime == r.VersionTime || shared && !st.Partial
}

// ErrDiverged is a file and a remote of which each has commits that the other lacks. It is a store.ErrConflict too.
var ErrDiverged = errs.New(store.ErrConflict, "the histories differ")

func hashTag(tag store.Tag) uint64 { return xxh3.HashStringSeed(tag.Name, uint64(tag.Version)) }

func hashTags(tags []store.Tag) (hashes []uint64) {
	for _, tag := range tags {
		hashes = append(hashes, hashTag(tag))
	}
	slices.Sort(hashes)
	return hashes
}

// wasShared reports whether the remote had a tag, at that version, when the file last made or pulled a push.
func (b bookmark) wasShared(tag store.Tag) bool {
	_, found := slices.BinarySearch(b.BaseTags, hashTag(tag))
	return found
}
