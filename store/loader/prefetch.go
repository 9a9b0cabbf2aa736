package loader

import (
	"context"
	"fmt"
	"iter"
	"sync"
)

// A slot is where one batch is made, and then reused for a later one.
type slot[T any] struct {
	batch int64
	items []int64
	value T
	done  chan error
}

// Epoch yields the rest of the current epoch, in order, while workers make the
// batches ahead. A batch is valid until the loop moves on. After an error, or a
// break, the next call carries on from State.
func (l *Loader[T]) Epoch(ctx context.Context) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		p := l.planFrom(l.state.Skipped)
		epoch := l.state.Epoch
		first := l.state.Batch
		end := p.batches
		if end == 0 {
			l.advance(&p, epoch, 0)
			return
		}
		// One for each worker, one in the loop's hands, and one so that a worker
		// which finishes out of turn need not wait.
		slots := l.slots
		for l.slots = nil; len(slots) < l.workers+2; {
			slots = append(slots, &slot[T]{})
		}
		ahead := int64(len(slots))
		jobs := make(chan *slot[T], ahead)
		order := func(batch int64) {
			s := slots[batch%ahead]
			if batch < end {
				s.batch, s.done = batch, make(chan error, 1)
				jobs <- s
			}
		}

		ctx, cancel := context.WithCancel(ctx)
		var workers sync.WaitGroup
		defer func() {
			cancel()
			close(jobs)
			workers.Wait()
			l.slots = slots
		}()
		for range l.workers {
			workers.Go(func() {
				for s := range jobs {
					s.done <- l.fill(ctx, &p, s, epoch)
				}
			})
		}

		for batch := first; batch < first+ahead; batch++ {
			order(batch)
		}
		for batch := first; batch < end; batch++ {
			s := slots[batch%ahead]
			err := <-s.done
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(nil, err)
				return
			}
			l.advance(&p, epoch, batch)
			if !yield(&s.value, nil) {
				return
			}
			order(batch + ahead)
		}
	}
}

// fill makes a slot's batch. A panic on a worker could not be recovered by the
// caller, so it becomes the batch's error.
func (l *Loader[T]) fill(ctx context.Context, p *plan, s *slot[T], epoch int64) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("batch %d of epoch %d: %v", s.batch, epoch, r)
		}
	}()
	var seed uint64
	s.items, seed = p.batch(s.items[:0], epoch, s.batch)
	return l.source.Load(ctx, s.items, seed, &s.value)
}
