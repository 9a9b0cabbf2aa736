package store

import (
	"fmt"
	"math"
	"math/bits"
	"os"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
)

// A writer's map never moves, so its size bounds the file. Under "ulimit -v" the map and the
// heap compete for address space. A small file then starts with a quarter of it, and gets a
// second, larger map if it outgrows the first.

// bbolt's maps are powers of two up to mapStep, and multiples of it above that.
const mapStep = 1 << 30

// roundDownMapSize returns the largest size that a map of bbolt's can have, up to n.
func roundDownMapSize(n int64) int64 {
	if n >= mapStep {
		return n - n%mapStep
	}
	return 1 << (bits.Len64(uint64(max(n, 1))) - 1)
}

// largestMap returns the largest map that leaves the heap a sixth of the address space. freed is the size of a map
// that will be closed afterwards.
func largestMap(spare, freed int64) int64 {
	const leastHeap = 256 << 20
	return roundDownMapSize(min(spare-leastHeap, spare+freed-max((spare+freed)/6, 2*leastHeap)))
}

// firstMap is the size of the map with which a file is opened.
func firstMap(size, spare int64) int64 {
	covering := roundDownMapSize(size) + min(roundDownMapSize(size), mapStep)
	if covering > spare/3 { // there would be no room for a larger one beside it
		return max(largestMap(spare, 0), roundDownMapSize(spare/4))
	}
	return max(covering, roundDownMapSize(spare/4))
}

// spareAddressSpace returns how much address space "ulimit -v" leaves. Go's runtime alone takes over a GiB.
func spareAddressSpace() (spare int64, limited bool) {
	const unlimited = math.MaxInt64 / 2
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil || limit.Cur >= unlimited {
		return unlimited, false
	}
	var pages int64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &pages) // where it is unknown, it counts as none
	}
	return max(int64(limit.Cur)-pages*int64(os.Getpagesize()), 0), true
}

func canMap(f *os.File, size int64) bool {
	m, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	return err == nil && unix.Munmap(m) == nil
}

// growMap tries to switch to a larger map, and reports whether it did. The caller holds db.writing.
func (db *DB) growMap() bool {
	select {
	case db.maintenance <- struct{}{}:
		defer func() { <-db.maintenance }()
	default:
		return false // the lock's holder may be waiting for this write
	}
	// Residents point into the map without a snapshot, so it must stay for them.
	current, stays := int64(db.bolt.MaxSize), len(db.residents()) > 0
	freed := current
	if stays {
		freed = 0
	}
	spare, _ := spareAddressSpace()
	size := min(db.maxSize, largestMap(spare, freed))
	if size <= current || !canMap(db.file, size) {
		return false
	}
	fd, err := unix.FcntlInt(db.file.Fd(), unix.F_DUPFD_CLOEXEC, 0) // it shares the lock
	if err != nil {
		return false
	}
	next, _, err := attach(os.NewFile(uintptr(fd), db.file.Name()), db.path, db.fence.Load().claim, size)
	if err != nil {
		_ = dbfile.Flock(db.file, unix.LOCK_EX) // attach has unlocked it, but the claim has held
		return false
	}
	_ = db.file.Close() // otherwise closing the old map would unlock the file
	db.adoptMap(next)
	if !stays {
		db.releaseResidentMaps(false)
	}
	return true
}

func (db *DB) errMapFull() error {
	advice := "close it and open it again, in Go with a larger MaxSize"
	if _, limited := spareAddressSpace(); limited && int64(db.bolt.MaxSize) < db.maxSize {
		advice = "the address space is limited, so raise 'ulimit -v' and start again, or make room in the file with 'ladle gc'"
	}
	return errs.New(ErrInvalid, "%s cannot grow past %d bytes: %s", db.path, db.bolt.MaxSize, advice)
}
