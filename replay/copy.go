package replay

import (
	"context"

	"github.com/ladle/ladle/store"
)

// Copy stores a copy of the buffer called source in from, under a name, and returns its number of rows. The two
// then give the same batches for the same seeds, and share nothing. The rows get ids that the name has never had.
// Copy holds the priorities in memory, but not the rows.
//
// Handles that are open on the name go on with the copy. As with any replacement, the commit fails with
// store.ErrConflict if the name is written meanwhile.
func Copy(ctx context.Context, tx *store.Tx, name string, from store.Reader, source string, opts CreateOptions) (rows int64, err error) {
	view, err := OpenView(from, source)
	if err != nil {
		return 0, err
	}
	exists, err := tx.Exists(name)
	if err != nil {
		return 0, err
	}
	var manifest store.Entry
	if !exists || opts.Overwrite { // or else Create refuses it
		if manifest, err = view.state.duplicate(ctx, tx, name); err != nil {
			return 0, err
		}
	}
	return view.Len(), create(tx, name, manifest, opts)
}

// duplicate writes all of a state into new chunks, and returns their manifest. The state cannot be used afterwards.
// No chunk is shared, because a buffer's expiry frees its chunks without checking for other users.
func (s *state) duplicate(ctx context.Context, tx *store.Tx, name string) (manifest store.Entry, err error) {
	s.ids = nil
	if s.len() > 0 {
		first, err := tx.Reserve(ctx, name, s.span())
		if err != nil {
			return manifest, err
		}
		s.ids = []idRun{{s.rows.first, first}}
	}
	for _, c := range s.queues() {
		for _, seg := range c.fullSince(0) {
			data, err := s.object.ReadChunk(seg.chunk)
			if err == nil {
				seg.chunk, err = tx.Put(ctx, data)
			}
			if err != nil {
				return manifest, err
			}
		}
	}
	for i := range s.journal.pages {
		s.journal.pages[i].dirty = true
	}
	d := &draft{record: new(entry)}
	s.draftManifest(d, map[*segment]*blob{})
	if err := d.putBlobs(ctx, tx); err != nil {
		return manifest, err
	}
	return d.manifest.encode()
}
