package graph

import "sync"

// A lazy is a value that is made on first use. A failure is not kept.
type lazy[T any] struct {
	mu    sync.RWMutex
	value T
	made  bool
}

func (l *lazy[T]) get(build func() T) T {
	l.mu.RLock()
	made := l.made
	l.mu.RUnlock()
	if made {
		return l.value
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.made {
		l.value = build()
		l.made = true
	}
	return l.value
}
