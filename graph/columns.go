package graph

// columns is the eligible edges of some nodes in one relation.
//
// Node i has those from lo[i] up to hi[i]. Most columns are plain: one stretch of
// the base, for which these are positions. The others are odd, and for them these
// are ranks in a layout.
type columns struct {
	reader
	lo, hi []int64
	oddAt  []int32 // one more than the node's place in odd, or 0; empty if none is
	odd    []layout

	starts, ends []int64 // the whole columns in the base
	runs         []run   // for the layouts that are made on the spot
	touched      []touchedColumn
	within       []int64
	sources      []int64
	limits       []uint64
}

type touchedColumn struct {
	i, place int32
	from, to change
}

// A period has, for each subgraph of a sample, which times are eligible: those
// that until covers and since does not. Either is empty if it is no constraint.
type period struct{ since, until []cutoff }

// find reads the columns of nodes. Unless times is nil, they are narrowed to the
// period of each node's batch.
func (c *columns) find(r *relation, nodes, batch []int64, times *period) {
	c.reader = r.reader()
	c.oddAt = c.oddAt[:0]
	c.odd = c.odd[:0]
	c.readBase(nodes)
	c.lo = append(c.lo[:0], c.starts...)
	c.hi = append(c.hi[:0], c.ends...)
	if times != nil && (len(times.until) == 0 || !r.timed()) {
		times = nil
	}
	if times != nil {
		c.limits = r.base.times.cut(c.starts, c.hi, batch, times.until, c.limits)
		if len(times.since) > 0 {
			copy(c.lo, c.hi)
			c.limits = r.base.times.cut(c.starts, c.lo, batch, times.since, c.limits)
		}
	}
	if c.overlay != nil {
		c.applyChanges(nodes, batch, times)
	}
}

func (c *columns) readBase(nodes []int64) {
	c.starts, c.ends = resize(c.starts[:0], len(nodes)), resize(c.ends[:0], len(nodes))
	covered, within := c.baseNodes(), nodes
	if covered < c.dst.count {
		c.within = resize(c.within[:0], len(nodes))
		for i, node := range nodes {
			c.within[i] = min(node, covered-1)
		}
		within = c.within
	}
	if covered > 0 {
		c.base.columns.Ranges(within, c.base.columns.fields[0], c.starts, c.ends)
	}
	stored := uint64(c.base.edges.Len())
	for i, node := range nodes {
		if node >= covered { // it is newer than the base
			c.starts[i], c.ends[i] = 0, 0
		}
		if end := uint64(c.ends[i]); end > stored || uint64(c.starts[i]) > end {
			inconsistent("its columns are out of order")
		}
	}
}

// applyChanges makes the touched columns odd. It finds them and reads their
// changes in passes of their own, so that the cache misses overlap.
func (c *columns) applyChanges(nodes, batch []int64, times *period) {
	o := c.overlay
	c.touched = resize(c.touched[:0], len(nodes)+1)
	n := 0
	for i, node := range nodes {
		place, found := o.find(node)
		c.touched[n].i = int32(i)
		c.touched[n].place = int32(place)
		n += found
	}
	touched := c.touched[:n]
	for i := range touched {
		t := &touched[i]
		t.from, t.to = o.changes[t.place], o.changes[t.place+1]
	}
	c.runs = resize(c.runs[:0], 3*n)
	for k, t := range touched {
		i, place := int(t.i), int(t.place)
		start, degree := c.starts[i], c.ends[i]-c.starts[i]
		l := layout{runs: c.runs[3*k : 3*k+3]}
		if c.onlyFollows(t.from, t.to) {
			l.runs[0] = run{pos: start}
			l.runs[1] = run{rank: degree, pos: c.addedAt + int64(t.from.added)}
			l.runs[2] = run{rank: degree + int64(t.to.added-t.from.added)}
		} else {
			l = c.merge(place, start, start+degree)
		}
		lo, hi := int64(0), l.len()
		if times != nil {
			hi = c.hi[i] - start + o.netBefore(place, times.until[batch[i]])
			if len(times.since) > 0 {
				lo = c.lo[i] - start + o.netBefore(place, times.since[batch[i]])
			}
			if lo < 0 || lo > hi || hi > l.len() {
				inconsistent("the times of its edges are out of order")
			}
		}
		c.setOdd(i, l, lo, hi)
	}
}

func (c *columns) setOdd(i int, l layout, lo, hi int64) {
	if len(c.oddAt) == 0 {
		c.oddAt = resize(c.oddAt, len(c.lo))
		clear(c.oddAt)
	}
	c.odd = append(c.odd, l)
	c.oddAt[i] = int32(len(c.odd))
	c.lo[i] = lo
	c.hi[i] = hi
}

func (c *columns) isOdd(i int) bool { return i < len(c.oddAt) && c.oddAt[i] != 0 }

// layout returns the whole of column i, plain or odd, and its eligible ranks. For
// a plain one it uses spare.
func (c *columns) layout(i int, spare *[2]run) (l layout, lo, hi int64) {
	if c.isOdd(i) {
		return c.odd[c.oddAt[i]-1], c.lo[i], c.hi[i]
	}
	start := c.starts[i]
	*spare = [2]run{{pos: start}, {rank: c.ends[i] - start}}
	return layout{runs: spare[:]}, c.lo[i] - start, c.hi[i] - start
}

// keepLast narrows each column to its newest k eligible edges.
func (c *columns) keepLast(k int64) {
	for i, hi := range c.hi {
		c.lo[i] = max(c.lo[i], hi-k)
	}
}

// eachSource passes the sources of a whole column to fn, in blocks, with the rank
// of the first.
func (c *columns) eachSource(l layout, fn func(rank int64, src []int64)) {
	var rank int64
	for pos, n := range l.spans(0, l.len()) {
		for n > 0 {
			step := min(n, 2048)
			c.sources = resize(c.sources[:0], int(step))
			c.scanSources(pos, c.sources)
			fn(rank, c.sources)
			pos += step
			n -= step
			rank += step
		}
	}
}
