package store

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// A backlog within both of these is small enough to copy while the writers are stopped.
	lastRoundBytes = 8 << 20
	lastRoundRows  = 8192
	// maxPause is the longest that a write is held back, unless round after round fails to shrink.
	maxPause = 300 * time.Millisecond
)

// A backlog lists the rows and chunks that some commits have written or deleted. The methods that add to it do nothing
// if it is nil.
type backlog struct {
	rows    map[rowKey]bool
	chunks  map[uint64]Chunk
	deleted map[uint64]bool // which of the chunks
	bytes   int
}

type rowKey struct {
	table table
	k     string
}

func compareRowKeys(a, b rowKey) int {
	return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.k, b.k))
}

func newBacklog() *backlog {
	return &backlog{rows: map[rowKey]bool{}, chunks: map[uint64]Chunk{}, deleted: map[uint64]bool{}}
}

// addRow notes a row that was set to v, or deleted.
func (b *backlog) addRow(t table, k, v []byte) {
	if b != nil {
		b.rows[rowKey{t, string(k)}] = true
		b.bytes += len(k) + len(v) + entryOverhead
	}
}

func (b *backlog) addChunk(c Chunk) {
	if b != nil {
		b.chunks[c.id] = c
		b.bytes += int(c.size) + entryOverhead
	}
}

func (b *backlog) deleteChunk(c Chunk) {
	if b != nil {
		b.chunks[c.id] = c
		b.deleted[c.id] = true
	}
}

func (b *backlog) count() int    { return len(b.rows) + len(b.chunks) }
func (b *backlog) isEmpty() bool { return b.count() == 0 }
func (b *backlog) isSmall() bool { return b.bytes <= lastRoundBytes && b.count() <= lastRoundRows }

// A journal collects what is committed during a compaction, and slows the writers if they outrun it.
//
// Each byte that is committed adds two to a debt, and each that is copied repays one. Writers pause while the debt is
// high, so a round leaves about half as much as it copied.
type journal struct {
	mu      sync.Mutex      // guards the rest
	pending *backlog        // since the last call of take
	deleted map[uint64]bool // the chunks deleted since the journal began
	debt    int
	pacing  bool
	stalls  int // how many rounds have left nearly as much as they copied, or more
}

func newJournal() *journal {
	return &journal{pending: newBacklog(), deleted: map[uint64]bool{}, pacing: true}
}

// add takes the changes of a commit that has become durable.
func (j *journal) add(b *backlog) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.Copy(j.pending.rows, b.rows)
	maps.Copy(j.pending.chunks, b.chunks)
	maps.Copy(j.deleted, b.deleted)
	j.pending.bytes += b.bytes
	j.debt += 2 * b.bytes
}

// take returns the pending changes, for a round to copy.
func (j *journal) take() *backlog {
	j.mu.Lock()
	defer j.mu.Unlock()
	b := j.pending
	j.pending = newBacklog()
	return b
}

// endRound follows the copying of b, and reports whether little is left.
func (j *journal) endRound(b *backlog) (small bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	left := j.pending
	if !left.isSmall() && left.bytes > b.bytes/4*3 {
		j.stalls++
	}
	j.debt = min(j.debt, 2*left.bytes) // what was deleted before it was copied is never repaid
	return left.isSmall()
}

func (j *journal) isSmall() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pending.isSmall()
}

func (j *journal) hasDeleted(c Chunk) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.deleted[c.id]
}

func (j *journal) repay(bytes int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.debt = max(j.debt-bytes, 0)
}

func (j *journal) setPacing(on bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pacing = on
}

// pause returns the longest that a write of some size is to wait, which is 0 unless the debt is high. That is in
// proportion to its size, up to maxPause. Stalled rounds raise it, first for small writes and at last for all, since
// the compaction would otherwise never end.
func (j *journal) pause(bytes int) time.Duration {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.pacing || j.debt <= lastRoundBytes>>j.stalls {
		return 0
	}
	weight := min(int64(bytes+pageSize)<<min(2*j.stalls, 24), stageBytes)
	return maxPause * time.Duration(weight) / stageBytes << min(j.stalls/6, 10)
}

// pace holds back a write of some size while the debt is high.
func (j *journal) pace(ctx context.Context, bytes int) {
	const step = time.Millisecond
	for start := time.Now(); time.Since(start)+step <= j.pause(bytes) && ctx.Err() == nil; {
		time.Sleep(step)
	}
}
