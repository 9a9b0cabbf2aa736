package replay

import (
	"context"
	"sync"
)

// A limiter keeps the ratio of draws to adds at SamplesPerInsert. It counts from when the buffer was opened, and is
// not stored.
type limiter struct {
	credit       float64 // the items that may be drawn for the rows added, less those drawn
	waitingDraws int     // how many draws are waiting for more rows; while any is, adds are not held back
	changed      chan struct{}
}

func (m *limiter) mayAdd(s *state) bool {
	return s.SamplesPerInsert == 0 || m.credit <= s.Slack || s.len() < s.MinSize || m.waitingDraws > 0
}

func (m *limiter) mayDraw(s *state) bool { return s.SamplesPerInsert == 0 || m.credit >= -s.Slack }

// added counts the newest n rows.
func (m *limiter) added(s *state, n int64) {
	m.credit += s.SamplesPerInsert * float64(min(n, max(0, s.rows.count-s.MinSize)))
	m.wake()
}

func (m *limiter) drawn(s *state, n int) {
	if s.SamplesPerInsert > 0 {
		m.credit -= float64(n)
		m.wake()
	}
}

func (m *limiter) wake() {
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// wait releases mu until something has changed.
func (m *limiter) wait(ctx context.Context, mu *sync.Mutex) error {
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	changed := m.changed
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
