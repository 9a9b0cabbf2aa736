package cli

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/ladle/ladle/internal/ops"
)

func (e *env) showsProgress() bool {
	f, ok := e.stderr.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// progress returns a bar on stderr, and the function that erases it. The bar is
// nil unless stderr is a terminal.
func (e *env) progress() (report ops.Progress, erase func()) {
	if !e.showsProgress() {
		return nil, func() {}
	}
	var bar *progressbar.ProgressBar
	var current string
	erase = func() {
		if bar != nil {
			fmt.Fprint(e.stderr, "\r\x1b[K") // the whole line, with any ^C after the bar
		}
	}
	return func(phase string, done, total int64) {
		terminalLine.hold(e.stderr, quietTime)
		if phase != current {
			erase()
			if total == 0 {
				total = -1 // a spinner
			}
			current, bar = phase, progressbar.NewOptions64(total,
				progressbar.OptionSetWriter(e.stderr),
				progressbar.OptionSetDescription(phase),
				progressbar.OptionShowBytes(slices.Contains([]string{"reading", "writing", "pushing", "pulling"}, phase)),
				progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionSetSpinnerChangeInterval(0),
				progressbar.OptionClearOnFinish(),
			)
		}
		_ = bar.Set64(done)
	}, erase
}
