package server

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/service/wire"
)

const (
	// shareBytes is the size from which a reply is worth shared memory.
	shareBytes = 256 << 10
	maxRegions = 16 // of one connection
)

// A region is shared memory that holds one reply at a time. It is mapped as large as the largest reply, but only
// the pages that have been used take memory.
type region struct {
	id         uint16
	file       *os.File
	memory     []byte
	used, peak int64
	sent       bool // the client has its descriptor
	lent       bool // the client may be reading it
}

// regions holds the regions of one connection.
type regions struct {
	all     []*region // by id, from 1; nil for one that is gone
	current *region   // of the call under way
}

// open returns the call's region, or nil if it can have none.
func (rs *regions) open(s *server) *region {
	if rs.current != nil {
		return rs.current
	}
	i := slices.IndexFunc(rs.all, func(r *region) bool { return r != nil && !r.lent })
	if i < 0 {
		if i = slices.Index(rs.all, nil); i < 0 && len(rs.all) < maxRegions {
			i, rs.all = len(rs.all), append(rs.all, nil)
		}
		if i < 0 {
			return nil
		}
		if rs.all[i] = newRegion(uint16(i+1), s.Reply+1<<20); rs.all[i] == nil {
			return nil
		}
	}
	rs.current, rs.all[i].used = rs.all[i], 0
	return rs.current
}

func newRegion(id uint16, size int64) *region {
	file, err := sharedFile(size)
	if err != nil {
		return nil
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = file.Close()
		return nil
	}
	return &region{id: id, file: file, memory: memory}
}

func roundUp(n int64) int64 { return (n + wire.Alignment - 1) &^ (wire.Alignment - 1) }

// reserve reports whether the region can take n more bytes, and charges any growth to the quota.
func (r *region) reserve(quota *budget, n int64) bool {
	end := r.used + n
	if end > int64(len(r.memory)) || end > r.peak && !quota.take(end-r.peak) {
		return false
	}
	r.peak = max(r.peak, end)
	return true
}

func (r *region) take(n int64) []byte {
	r.used += roundUp(n)
	return r.memory[r.used-roundUp(n):][:n:n]
}

// allocate returns n bytes of the call's region, or nil if there is no room.
func (rs *regions) allocate(s *server, n int64) []byte {
	if r := rs.open(s); r != nil && r.reserve(&s.shared, roundUp(n)) {
		return r.take(n)
	}
	return nil
}

func (r *region) offsetOf(data []byte) (int64, bool) {
	offset := mapped.Address(data) - mapped.Address(r.memory)
	return int64(offset), offset < uintptr(len(r.memory))
}

// forReply returns a region with room for all of a reply's arrays, or nil.
func (rs *regions) forReply(s *server, arrays [][]byte) *region {
	r, need := rs.open(s), int64(0)
	if r == nil {
		return nil
	}
	for _, data := range arrays {
		if _, there := r.offsetOf(data); !there {
			need += roundUp(int64(len(data)))
		}
	}
	if !r.reserve(&s.shared, need) {
		return nil
	}
	return r
}

// place copies an array into the region, unless it was made there.
func (r *region) place(data []byte) int64 {
	offset, there := r.offsetOf(data)
	if !there {
		offset = r.used
		copy(r.take(int64(len(data))), data)
	}
	return offset
}

// fill copies the outside bytes of a reply, with their padding, to the start of an empty region.
func (r *region) fill(parts [][]byte) {
	for _, part := range parts {
		r.used += int64(copy(r.memory[r.used:], part))
	}
}

// lend marks the region as in use by the client. It returns the control message that carries the descriptor, unless
// the client has that already.
func (r *region) lend() (rights []byte) {
	r.lent = true
	if !r.sent {
		r.sent, rights = true, unix.UnixRights(int(r.file.Fd()))
	}
	return rights
}

func (rs *regions) endCall() { rs.current = nil }

func (rs *regions) release(quota *budget, released, forgotten []uint16) {
	for i, r := range rs.all {
		switch {
		case r == nil:
		case slices.Contains(forgotten, r.id):
			r.close(quota)
			rs.all[i] = nil
		case slices.Contains(released, r.id):
			r.lent = false
		}
	}
}

// close unmaps the region. The memory lasts for as long as the client maps it.
func (r *region) close(quota *budget) {
	quota.release(r.peak)
	_ = unix.Munmap(r.memory)
	_ = r.file.Close()
}

func (rs *regions) close(quota *budget) {
	for _, r := range rs.all {
		if r != nil {
			r.close(quota)
		}
	}
	rs.all = nil
}
