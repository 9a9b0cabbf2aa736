package store

import (
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// A keptSet is the versions that gc has not discarded: 0, those in Spared, and
// all from Floor on. It never changes once it is shared.
type keptSet struct {
	Floor  Version   `msgpack:"floor"`
	Spared []Version `msgpack:"spared,omitempty"` // ascending, above 0 and below Floor
}

const keyKept = "versions"

// atOrAfter returns the first kept version from v on, which may not exist yet.
func (k *keptSet) atOrAfter(v Version) Version {
	if v == 0 || v >= k.Floor {
		return v
	}
	if i, _ := slices.BinarySearch(k.Spared, v); i < len(k.Spared) {
		return k.Spared[i]
	}
	return k.Floor
}

// atOrBefore returns the last kept version up to v.
func (k *keptSet) atOrBefore(v Version) Version {
	if v >= k.Floor {
		return v
	}
	if i, _ := slices.BinarySearch(k.Spared, v+1); i > 0 {
		return k.Spared[i-1]
	}
	return 0
}

func (k *keptSet) has(v Version) bool { return k.atOrAfter(v) == v }

// hasAny reports whether a version from since up to, but not including, end is kept.
func (k *keptSet) hasAny(since, end Version) bool { return k.atOrAfter(since) < end }

// count is how many of the versions from 1 to head are kept.
func (k *keptSet) count(head Version) int64 {
	return int64(len(k.Spared)) + int64(head+1-max(k.Floor, 1))
}

// countWithin is how many of the versions from first to last are kept.
func (k *keptSet) countWithin(first, last Version) int64 {
	lo, _ := slices.BinarySearch(k.Spared, first)
	hi, _ := slices.BinarySearch(k.Spared, last+1)
	return int64(hi-lo) + max(0, int64(last)+1-int64(max(first, k.Floor)))
}

// checkVersion returns an error for a version that was discarded or does not exist yet.
func (db *DB) checkVersion(v, head Version) error {
	kept := db.kept.Load()
	switch before, after := kept.atOrBefore(v), kept.atOrAfter(v); {
	case v > head:
		return errs.New(ErrNotFound, "%s has no version %d; the newest is %d", db.path, v, head)
	case after == v:
		return nil
	case before == 0:
		return errs.New(ErrDiscarded, "version %d of %s was discarded; the nearest kept is version %d", v, db.path, after)
	default:
		return errs.New(ErrDiscarded, "version %d of %s was discarded; the nearest kept are versions %d and %d", v, db.path, before, after)
	}
}
