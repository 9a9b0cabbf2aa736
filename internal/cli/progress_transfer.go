package cli

import (
	"fmt"
	"io"
	"sync"
	"time"
)

// A statusLine is the last line of the terminal. An operation's bar has it while that moves, and a download or an
// upload has it at other times.
type statusLine struct {
	mu    sync.Mutex
	due   time.Time // before which a transfer does not draw
	shown bool      // a transfer has drawn last
}

// terminalLine is shared because a process has one terminal.
var terminalLine statusLine

// quietTime is how long a transfer waits to draw, at its start or after an operation's bar has moved.
const quietTime = 500 * time.Millisecond

// hold erases a transfer's line, and keeps transfers from drawing for at least some time.
func (s *statusLine) hold(w io.Writer, d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shown {
		fmt.Fprint(w, "\r\x1b[K")
		s.shown = false
	}
	if due := time.Now().Add(d); due.After(s.due) {
		s.due = due
	}
}

func (s *statusLine) transfer(w io.Writer, phase string, done, total int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Now().Before(s.due) {
		return
	}
	amount := byteSize(done)
	if total > 0 {
		amount = byteSize(min(done, total)) + " of " + byteSize(total)
	}
	fmt.Fprintf(w, "\r\x1b[K%s %s", phase, amount)
	s.due, s.shown = time.Now().Add(100*time.Millisecond), true
}
