package replay

import (
	"cmp"
	"context"
	"errors"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// Sample draws a batch into out, whose memory it reuses. In a buffer with MaxDraws, the draw is counted durably
// before it returns, even on a buffered handle.
func (b *Buffer) Sample(ctx context.Context, out *Batch, opts SampleOptions) error {
	return b.SampleKeyed(ctx, out, opts, store.RetryKey{})
}

// SampleKeyed is Sample under a retry key. The receipt of a counted draw has the version at which a View gives the
// batch again, so a caller whose answer was lost loses no row.
func (b *Buffer) SampleKeyed(ctx context.Context, out *Batch, opts SampleOptions, key store.RetryKey) error {
	wait, err := b.sample(ctx, out, opts, key)
	if wait != nil {
		_, err = b.await(wait)
	}
	return err
}

func (b *Buffer) sample(ctx context.Context, out *Batch, opts SampleOptions, key store.RetryKey) (wait *flush, err error) {
	sb := b.shared
	if !opts.Deadline.IsZero() {
		var cancel func()
		ctx, cancel = context.WithDeadlineCause(ctx, opts.Deadline, ErrNotReady)
		defer cancel()
	}
	sb.mu.Lock()
	defer sb.mu.Unlock()
	for starved := 0; ; {
		s, err := b.state()
		if err != nil {
			return nil, err
		}
		c, err := s.checkOptions(opts)
		if err != nil {
			return nil, s.explain(err)
		}
		var positions []int64
		x, err := s.ready(c, opts)
		if err == nil && sb.limiter.mayDraw(s) {
			positions, err = s.pick(out, x, opts)
		}
		counted := s.maxDraws > 0 && !opts.Peek
		switch {
		case err == nil && positions != nil && counted && sb.pending.Load() != nil:
			if err := sb.flushHere(); err != nil {
				return nil, err
			}
			continue
		case err == nil && positions != nil:
			if err := s.readBatch(out, positions, opts); err != nil {
				return nil, s.explain(err)
			}
			out.Version = b.durableVersion()
			sb.limiter.drawn(s, len(positions))
			if counted {
				s.countDraw(positions)
				wait = sb.scheduleFlush(0)
				wait.counts = true
				sb.addReceipt(key, false, int64(out.Version))
			}
			return wait, nil
		case err == nil:
			starved = 0
		case !opts.Wait && s.SamplesPerInsert == 0, !errors.Is(err, ErrNotReady):
			return nil, s.explain(err)
		case starved == 0:
			starved = 1
			sb.limiter.wake() // the adds may now go on
		}
		sb.limiter.waitingDraws += starved
		ended := sb.limiter.wait(ctx, &sb.mu)
		sb.limiter.waitingDraws -= starved
		switch {
		case ended == nil:
		case !errors.Is(context.Cause(ctx), ErrNotReady):
			return nil, ended
		default:
			return nil, s.explain(cmp.Or(err, errs.New(ErrNotReady, "its draws are ahead of its adds")))
		}
	}
}

// flushHere makes every write durable. The caller holds mu, which is released only before the flush, so no write is
// unflushed on return.
func (sb *sharedBuffer) flushHere() error {
	sb.mu.Unlock()
	sb.flushLock <- struct{}{}
	defer func() { <-sb.flushLock }()
	return sb.lockAndFlush()
}
