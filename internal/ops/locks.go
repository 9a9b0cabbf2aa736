package ops

import (
	"context"
	"sync"
)

// Locks has the names that a service's open transactions hold. The zero value is ready to use.
type Locks struct {
	mu   sync.Mutex
	held map[string]chan struct{} // each is closed when its name is released
}

// take waits for a name and holds it until unlock is called. The empty name is always free.
func (l *Locks) take(ctx context.Context, name string) (unlock func(), err error) {
	if name == "" {
		return func() {}, nil
	}
	for released := l.try(name); released != nil; released = l.try(name) {
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.held[name])
		delete(l.held, name)
	}, nil
}

// try takes a name and returns nil, or else returns what to wait for.
func (l *Locks) try(name string) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, taken := l.held[name]; taken {
		return released
	}
	if l.held == nil {
		l.held = map[string]chan struct{}{}
	}
	l.held[name] = make(chan struct{})
	return nil
}
