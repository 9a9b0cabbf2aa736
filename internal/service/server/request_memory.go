package server

import (
	"io"
	"sync"

	"github.com/ladle/ladle/internal/ops"
)

// The arrays of a request from leastPooledBytes up to pooledBytes are read into a pooled buffer. Such requests carry
// the images of buffered writes, whose garbage would take as long to collect as they take to store.
const (
	leastPooledBytes = 128 << 10
	pooledBytes      = 2 << 20
)

var requestMemory sync.Pool // of *[]byte

// readArrays reads the arrays of a request. If its connection makes buffered writes, they may lie in a buffer that an
// earlier call has released.
func (c *call) readArrays(r io.Reader, size int64) ([]byte, error) {
	if !c.conn.buffered || size < leastPooledBytes || size > pooledBytes {
		return c.read(r, size)
	}
	if err := c.take(size); err != nil {
		return nil, err
	}
	buffer, _ := requestMemory.Get().(*[]byte)
	if buffer == nil || int64(cap(*buffer)) < size {
		buffer = new(aligned(size + size/8)) // the next is likely to be about as large
	}
	c.arrays = buffer
	_, err := io.ReadFull(r, (*buffer)[:size])
	return (*buffer)[:size:size], err
}

// releaseArrays gives the buffer of a call that has ended to later ones. It does so only after a buffered add to a
// replay buffer, which has copied all that it keeps.
func (c *call) releaseArrays(request any) {
	if add, ok := request.(*ops.ReplayAddRequest); ok && add.Buffered && c.arrays != nil {
		requestMemory.Put(c.arrays)
	}
}
