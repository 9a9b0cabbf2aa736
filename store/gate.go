package store

import "sync"

// A gate lets calls use the map until it is shut. Shutting waits for the calls
// inside, so use after close is an error and never a fault. Entering never
// blocks, so calls may nest.
type gate struct {
	mu     sync.RWMutex // read-held by each call inside
	closed bool
}

func (g *gate) enter() bool {
	if !g.mu.TryRLock() {
		return false
	}
	if g.closed {
		g.mu.RUnlock()
		return false
	}
	return true
}

func (g *gate) leave() { g.mu.RUnlock() }

// shut reports whether this call was the one that shut the gate.
func (g *gate) shut() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	was := g.closed
	g.closed = true
	return !was
}
