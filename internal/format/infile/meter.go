package infile

import (
	"context"
	"io"
)

const progressStep = 1 << 20

// meter reports progress and notices cancellation as bytes are read.
type meter struct {
	ctx                   context.Context
	report                func(read, total int64)
	read, reported, total int64
}

func (m *meter) count(n int, err error) (int, error) {
	m.read += int64(n)
	if m.total > 0 {
		m.read = min(m.read, m.total)
	}
	if m.report != nil && m.read-m.reported >= progressStep {
		m.reported = m.read
		m.report(m.read, m.total)
	}
	if m.ctx.Err() != nil {
		return 0, m.ctx.Err()
	}
	return n, err
}

func (m *meter) finish() {
	if m.report != nil {
		m.report(max(m.read, m.total), m.total)
	}
}

type meteredStream struct {
	r io.Reader
	m *meter
}

func (s meteredStream) Read(p []byte) (int, error) { return s.m.count(s.r.Read(p)) }

type meteredFile struct {
	r io.ReaderAt
	m *meter
}

func (f meteredFile) ReadAt(p []byte, off int64) (int, error) { return f.m.count(f.r.ReadAt(p, off)) }
