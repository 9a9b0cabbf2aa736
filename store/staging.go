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

// A stager holds the chunks that one transaction has put. It writes them ahead
// of the commit, marked as staged, one batch while the next is being made.
type stager struct {
	db           *DB
	waiting      []*chunkValue // in memory
	waitingBytes int
	staged       []Chunk    // in the file, or on their way
	flight       chan error // the batch on its way; nil if there is none
	err          error      // why a batch was lost

	// The memory of a batch that has landed serves the next, unless an Object may read it.
	flying, spare [][]byte
	lent          bool // of waiting
}

func (s *stager) put(ctx context.Context, data []byte) (Chunk, error) {
	c := Chunk{db: s.db, id: s.db.lastChunk.Add(1), size: int64(len(data))}
	s.waiting = append(s.waiting, newChunkValue(c, c.seal(s.buffer(c.valueSize()), data), false))
	s.waitingBytes += len(data) + entryOverhead
	if s.waitingBytes >= stageBytes {
		s.launch(ctx)
	}
	return c, s.err
}

func (s *stager) buffer(size int64) []byte {
	i := slices.IndexFunc(s.spare, func(b []byte) bool { return size <= int64(cap(b)) && int64(cap(b)) < 2*size })
	if i < 0 {
		return mapped.Bytes(mapped.Large(int(size+7) / 8))[:0]
	}
	b := s.spare[i]
	s.spare = slices.Delete(s.spare, i, i+1)
	return b[:0]
}

// lend returns the waiting chunks, for an Object to read.
func (s *stager) lend() map[uint64]*chunkValue {
	s.lent = s.lent || len(s.waiting) > 0
	unsaved := make(map[uint64]*chunkValue, len(s.waiting))
	for _, v := range s.waiting {
		unsaved[v.id] = v
	}
	return unsaved
}

// launch starts writing the waiting chunks.
func (s *stager) launch(ctx context.Context) {
	batch, bytes := s.waiting, s.waitingBytes
	s.waiting, s.waitingBytes = nil, 0
	if s.wait() != nil || len(batch) == 0 {
		return
	}
	s.spare, s.flying = s.flying, nil
	for _, v := range batch {
		s.staged = append(s.staged, v.Chunk)
		if !s.lent && v.size >= stageBytes/16 {
			s.flying = append(s.flying, v.value)
		}
	}
	s.lent = false
	flight := make(chan error, 1)
	s.flight = flight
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

// wait returns once every launched batch is durable.
func (s *stager) wait() error {
	if s.flight != nil {
		s.err = <-s.flight
		s.flight = nil
	}
	return s.err
}

// settle readies the chunks for a commit. A transaction that has staged some
// stages the rest too, so that the commit which publishes them is small.
func (s *stager) settle(ctx context.Context) error {
	if len(s.staged) > 0 {
		s.launch(ctx)
	}
	return s.wait()
}

// owned returns the size of each chunk that was put, by id.
func (s *stager) owned() map[uint64]int64 {
	if len(s.waiting)+len(s.staged) == 0 {
		return nil
	}
	own := make(map[uint64]int64, len(s.waiting)+len(s.staged))
	for _, v := range s.waiting {
		own[v.id] = v.size
	}
	for _, c := range s.staged {
		own[c.id] = c.size
	}
	return own
}

// publish plans to keep the chunks in used, and to drop the others.
func (s *stager) publish(w *writer, used map[uint64]bool) {
	for _, v := range s.waiting {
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
	if len(s.staged) == 0 {
		return
	}
	_ = s.wait()
	s.db.mu.Lock()
	for _, c := range s.staged {
		delete(s.db.held, c.id)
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
func (db *DB) stagedChunks(ctx context.Context) ([]Chunk, error) {
	var chunks []Chunk
	err := db.scan(ctx, tableStaging, nil, func(_ *bolt.Tx, k, v []byte) error {
		var size int64
		if err := tableStaging.unseal(k, v, &size); err != nil {
			return err
		}
		chunks = append(chunks, Chunk{id: number(k, 0), size: size})
		return nil
	})
	if err == nil { // a stale row would have a published chunk deleted
		err = db.view(tableStaging.confirmSum)
	}
	return chunks, err
}

// reclaimStaging frees what a process staged and did not live to publish.
func (db *DB) reclaimStaging() error {
	chunks, err := db.stagedChunks(context.Background())
	if err != nil {
		return err
	}
	return db.dropStaged(chunks)
}
