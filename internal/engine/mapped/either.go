package mapped

// GatherEither is Gather from two sequences whose records have one size. An index i that is not negative means record
// i of a, and a negative one means record ^i of b.
func GatherEither(dst []byte, index []int64, a, b *Rows) {
	var from [512]*byte
	sources, stride := [2]*Rows{a, b}, a.stride
	dst = dst[:uint64(len(index))*stride]
	stream := len(dst) >= 4<<20
	for len(dst) > 0 {
		n := locateEither(from[:], index, a, b)
		if n == 0 {
			n = 1
			r, i := sources[uint64(index[0])>>63], index[0]^index[0]>>63
			if r.touch(uint64(i)) != nil {
				continue
			}
			r.ReadAt(dst[:stride], i*int64(stride))
		} else {
			copyRows(dst[:uint64(n)*stride], from[:n], stride, stream)
		}
		dst, index = dst[uint64(n)*stride:], index[n:]
	}
}

// locateEither is Rows.locate for GatherEither. It does not branch on the sequence, which would be mispredicted.
func locateEither(from []*byte, index []int64, a, b *Rows) int {
	if len(a.table()) == 0 || len(b.table()) == 0 {
		return 0
	}
	sources := [2]*Rows{a, b}
	shift := a.shift & 63
	mask := a.mask
	stride := a.stride
	index = index[:min(len(index), len(from))]
	for j, signed := range index {
		r, i := sources[uint64(signed)>>63], uint64(signed^signed>>63)
		if i >= r.length {
			return j
		}
		p := r.pages[i>>shift].Load()
		if p == nil {
			return j
		}
		from[j] = add(p, (i&mask)*stride)
	}
	return len(index)
}

// ArrayOf reads records that are in memory.
func ArrayOf(data []byte, stride int) *Array {
	size := len(data)
	data = append(data, make([]byte, Slack)...)
	a := NewArray(int64(size/stride), stride)
	_ = a.Bind(int64(size), func(off int64, n int) ([]byte, error) { return data[off:][:n], nil }) // the size fits
	return a
}
