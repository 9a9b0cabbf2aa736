package store

import (
	"context"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// stageBytes is how much a transaction gathers before it writes it. Larger
// bbolt transactions are no faster, and keep other writers waiting longer.
const stageBytes = 16 << 20

// A stager holds the chunks that one transaction has put. Once it has stageBytes of them, it writes them ahead of
// the commit, marked as staged. One batch is written in the background while the next is being filled.
type stager struct {
	db            *DB
	buffered      []*chunkValue // in memory
	bufferedBytes int
	staged        []Chunk    // in the file, or being written
	inFlight      chan error // the result of the batch being written; nil if there is none
	err           error      // why a batch was lost
	unpaced       bool       // the chunks are a resident's, whose callers have been paced already
	counted       bool       // it is among db.stagers

	// The buffers of a batch are reused once it has been written, unless an Object may still read them.
	inFlightBuffers, freeBuffers [][]byte
	shared                       bool // whether an Object has been given the buffered chunks
}

func (s *stager) put(ctx context.Context, data []byte) (Chunk, error) {
	if !s.counted {
		s.counted = true
		s.db.stagers.Add(1)
	}
	c := Chunk{db: s.db, id: s.db.lastChunk.Add(1), size: int64(len(data))}
	return c, s.add(ctx, newChunkValue(c, c.encode(s.buffer(c.valueSize()), data), false))
}

func (s *stager) add(ctx context.Context, v *chunkValue) error {
	s.buffered = append(s.buffered, v)
	s.bufferedBytes += int(v.size) + entryOverhead
	if s.bufferedBytes >= stageBytes {
		s.pace(ctx, 0)
		s.writeAhead(ctx)
	}
	return s.err
}

// pace waits for a moment if writers are outrunning a compaction. The buffered chunks are about to be written, with
// some more bytes.
func (s *stager) pace(ctx context.Context, more int) {
	if j := s.db.journal.Load(); j != nil && !s.unpaced {
		j.pace(ctx, s.bufferedBytes+more)
	}
}

func (s *stager) buffer(size int64) []byte {
	i := slices.IndexFunc(s.freeBuffers, func(b []byte) bool { return size <= int64(cap(b)) && int64(cap(b)) < 2*size })
	if i < 0 {
		return mapped.Bytes(mapped.Large(int(size+7) / 8))[:0]
	}
	b := s.freeBuffers[i]
	s.freeBuffers = slices.Delete(s.freeBuffers, i, i+1)
	return b[:0]
}

// share returns the buffered chunks, for an Object to read.
func (s *stager) share() map[uint64]*chunkValue {
	s.shared = s.shared || len(s.buffered) > 0
	unsaved := make(map[uint64]*chunkValue, len(s.buffered))
	for _, v := range s.buffered {
		unsaved[v.id] = v
	}
	return unsaved
}

// writeAhead waits for the previous batch, and starts writing the buffered chunks.
func (s *stager) writeAhead(ctx context.Context) {
	batch, bytes := s.buffered, s.bufferedBytes
	s.buffered, s.bufferedBytes = nil, 0
	if s.wait() != nil || len(batch) == 0 {
		return
	}
	s.freeBuffers = s.inFlightBuffers
	s.inFlightBuffers = nil
	for _, v := range batch {
		s.staged = append(s.staged, v.Chunk)
		if !s.shared && v.size >= stageBytes/16 {
			s.inFlightBuffers = append(s.inFlightBuffers, v.value)
		}
	}
	s.shared = false
	flight := make(chan error, 1)
	s.inFlight = flight
	go func() {
		flight <- s.db.write(context.WithoutCancel(ctx), bytes, func(w *writer) error {
			for _, v := range batch {
				w.putChunk(v.Chunk, v.value)
				w.put(tableStaging, key(v.id), v.size)
			}
			return nil
		})
	}()
}

// wait returns once every batch that was started is durable.
func (s *stager) wait() error {
	if s.inFlight != nil {
		s.err = <-s.inFlight
		s.inFlight = nil
	}
	return s.err
}

// finish prepares the chunks for the commit. If some are staged it stages the rest too, so that the commit which
// publishes them is small.
func (s *stager) finish(ctx context.Context) error {
	if len(s.staged) > 0 {
		s.writeAhead(ctx)
	}
	return s.wait()
}

// owned returns the size of each chunk that was put, by id.
func (s *stager) owned() map[uint64]int64 {
	if len(s.buffered)+len(s.staged) == 0 {
		return nil
	}
	own := make(map[uint64]int64, len(s.buffered)+len(s.staged))
	for _, v := range s.buffered {
		own[v.id] = v.size
	}
	for _, c := range s.staged {
		own[c.id] = c.size
	}
	return own
}

// publish plans to keep the chunks in used, and to drop the others.
func (s *stager) publish(w *writer, used map[uint64]bool) {
	for _, v := range s.buffered {
		if used[v.id] {
			w.putChunk(v.Chunk, v.value)
		}
	}
	for _, c := range s.staged {
		w.delete(tableStaging, key(c.id))
		if !used[c.id] {
			w.deleteChunk(c)
		}
	}
}

// release lets go of the chunks, and deletes those still staged. What it fails
// to delete is freed when the file is next opened.
func (s *stager) release(published bool) {
	if s.counted {
		defer s.db.stagers.Add(-1)
	}
	if len(s.staged) == 0 {
		return
	}
	_ = s.wait()
	s.db.mu.Lock()
	for _, c := range s.staged {
		delete(s.db.mappedChunks, c.id)
	}
	s.db.mu.Unlock()
	if !published {
		_ = s.db.dropStaged(s.staged)
	}
}

func (db *DB) dropStaged(chunks []Chunk) error {
	for batch := range slices.Chunk(chunks, 1024) {
		err := db.write(context.Background(), 0, func(w *writer) error {
			for _, c := range batch {
				if c.isStaged(w.tx) {
					w.delete(tableStaging, key(c.id))
					w.deleteChunk(c)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c Chunk) isStaged(tx *bolt.Tx) bool { return tableStaging.in(tx).Get(key(c.id)) != nil }

// stagedChunks lists the chunks that are written and not yet published.
func (db *DB) stagedChunks() (chunks []Chunk, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		chunks, err = allStaged(tx)
		return err
	})
	return chunks, err
}

func allStaged(tx *bolt.Tx) (chunks []Chunk, err error) {
	err = tableStaging.in(tx).ForEach(func(k, v []byte) error {
		var size int64
		if err := tableStaging.decode(k, v, &size); err != nil {
			return err
		}
		chunks = append(chunks, Chunk{id: number(k, 0), size: size})
		return nil
	})
	if err == nil { // a stale row would have a published chunk deleted
		err = tableStaging.confirmSum(tx)
	}
	return chunks, err
}

// reclaimStaging deletes the chunks that an earlier process staged and never published.
func (db *DB) reclaimStaging() error {
	chunks, err := db.stagedChunks()
	if err != nil {
		return err
	}
	return db.dropStaged(chunks)
}
