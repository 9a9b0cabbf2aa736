package store

import (
	"context"
	"io"
)

// surveyedLeaves bounds the leaves whose headers survey reads, so that opening does not
// slow down with the history.
const surveyedLeaves = 1024

// survey checks, before bbolt sees the file, the pages whose damage no checksum
// of a row could contain. A cycle of branches overflows bbolt's stack, a pointer
// to a free page serves old rows, and a live page that is listed as free gets
// overwritten.
//
// It reads the list of free pages, the branches and the first leaf of each table, and
// the headers of some other leaves, since a stale page there may be an old branch.
// For a writer it also reads where each chunk starts, and the header of the leaf
// before each run of free pages. It returns the spare pages.
func survey(f io.ReaderAt, meta metaPage, writer bool) (spare pageSet, err error) {
	r := &pageReader{file: f, meta: meta}
	free, err := r.claimAll(context.Background(), &tree{nested: func(name []byte) *tree {
		if writer && table(name) == tableChunks {
			return &tree{nested: func([]byte) *tree { return &tree{height: 1} }}
		}
		return &tree{}
	}})
	if err != nil {
		return nil, err
	}
	for _, id := range r.someLeaves {
		// bbolt itself refuses a page that has a wrong number.
		if p, err := r.read(id); err == nil && p.flags != boltLeafPage {
			return nil, inconsistent("page %d does not belong in its tree", id)
		}
	}
	if !writer {
		return r.spare, nil
	}
	for _, id := range free {
		before := id - 1
		for before >= 2 && !r.seen.has(before) {
			before--
		}
		if !r.unread.has(before) {
			continue
		}
		p, err := r.read(before)
		if err != nil {
			return nil, err
		}
		if before+p.span > id {
			return nil, inconsistent("page %d has two owners", id)
		}
	}
	return r.spare, nil
}
