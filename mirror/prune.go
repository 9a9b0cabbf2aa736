package mirror

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// PruneOptions are the settings of Prune.
type PruneOptions struct {
	// KeepLast is how many of the newest pushes stay. Zero means one.
	KeepLast int
	// DryRun only reports.
	DryRun bool
}

// A PruneReport says what Prune deleted, or would.
type PruneReport struct {
	Pushes int64 `json:"pushes"`
	Packs  int64 `json:"packs"`
	Bytes  int64 `json:"bytes"`
	// Kept counts the pushes that stay, and KeptBytes their packs. Of those, UnusedBytes are in no such push, but share
	// a pack with something that is.
	Kept        int64 `json:"kept"`
	KeptBytes   int64 `json:"kept_bytes"`
	UnusedBytes int64 `json:"unused_bytes"`
}

// Prune deletes a remote's older pushes, and the packs that only they or failed pushes need. The newest push has every
// version that its file had kept. It is safe beside a push, and an interrupted one is finished by the next.
func Prune(ctx context.Context, url string, opts PruneOptions) (report PruneReport, err error) {
	if opts.KeepLast < 0 {
		return report, errs.New(store.ErrInvalid, "cannot keep the last %d pushes", opts.KeepLast)
	}
	s, err := openSite(ctx, url, nil)
	if err != nil {
		return report, err
	}
	var old []string
	kept, err := s.records(0, func(number int64) bool {
		if report.Kept == int64(max(opts.KeepLast, 1)) {
			old = append(old, recordKey(number))
			return false
		}
		report.Kept++
		return true
	})
	if err == nil && kept == nil {
		err = s.errEmpty()
	}
	if err != nil {
		return report, err
	}
	used, seen := map[packID]int64{}, map[ref]bool{}
	for _, r := range kept {
		c, err := s.readContent(r)
		if err != nil {
			return report, err
		}
		for _, one := range c.all() {
			if !seen[one] {
				seen[one] = true
				used[one.pack] += int64(one.length) + indexEntryBytes
			}
		}
	}
	packs, err := s.packs()
	if err != nil {
		return report, err
	}
	var unused []string
	for id, size := range packs {
		switch {
		case used[id] > 0:
			report.KeptBytes += size
			report.UnusedBytes += max(size-4-used[id], 0)
		case id.push <= uint64(kept[0].Number): // a later one belongs to a push that may be under way
			unused = append(unused, id.key())
			report.Bytes += size
		}
	}
	report.Pushes, report.Packs = int64(len(old)), int64(len(unused))
	if opts.DryRun {
		return report, nil
	}

	// The records go first, so that every push that is left is whole.
	for _, keys := range [][]string{old, unused} {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(maxReads)
		for _, key := range keys {
			group.Go(func() error { return s.Delete(ctx, key) })
		}
		if err := group.Wait(); err != nil {
			return report, err
		}
	}
	return report, nil
}
