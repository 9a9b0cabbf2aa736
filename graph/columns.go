package graph

// columns holds the eligible edges of some nodes in one relation. A node's column is the edges that point to it.
//
// Node i has the edges from lo[i] up to hi[i]. Most columns are contiguous in the base, and then those bounds are
// positions. A column with added, deleted or excluded edges is fragmented, and its bounds are ranks in a layout.
type columns struct {
	reader
	lo, hi       []int64
	fragmentedAt []int32 // the node's index in fragmented plus 1, or else 0; empty if no column is fragmented
	fragmented   []layout

	starts, ends []int64 // the whole columns in the base
	runs         []run   // storage for the layouts that are not kept
	spare        [2]run
	touched      []touchedColumn
	within       []int64
	sources      []int64
	limits       []uint64
}

// A period gives the eligible times of each subgraph of a sample: those that until covers and since does not. An
// empty slice sets no bound.
type period struct{ since, until []cutoff }

// find reads the columns of nodes. Unless times is nil, it narrows each to the period of the node's subgraph, which
// batch gives.
func (c *columns) find(r *relation, nodes, batch []int64, times *period) {
	c.reader = r.reader()
	c.fragmentedAt = c.fragmentedAt[:0]
	c.fragmented = c.fragmented[:0]

	// Read each column's bounds in the base.
	c.readBase(nodes)
	c.lo = append(c.lo[:0], c.starts...)
	c.hi = append(c.hi[:0], c.ends...)

	// Narrow them by time. A column is sorted by time, so each bound takes a binary search.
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

	// Add the changes made since the base was written.
	c.runs = c.runs[:0]
	for _, y := range c.layers {
		c.applyLayer(y, nodes, batch, times)
	}
}

// readBase sets starts and ends. A node that is newer than the base gets an empty column.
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
	starts, ends := c.starts[:len(nodes)], c.ends[:len(nodes)]
	for i, node := range nodes {
		if node >= covered { // it is newer than the base
			starts[i], ends[i] = 0, 0
		}
		if end := uint64(ends[i]); end > stored || uint64(starts[i]) > end {
			inconsistent("its columns are out of order")
		}
	}
}

// applyLayer gives a new layout to each column that a layer changes. Finding those columns and reading their changes
// are separate passes, so that the cache misses overlap.
func (c *columns) applyLayer(y *layer, nodes, batch []int64, times *period) {
	c.touched = resize(c.touched[:0], len(nodes)+1)
	touched := y.touched.find(nodes, c.touched)
	for i := range touched {
		t := &touched[i]
		t.from, t.to = y.changes[t.place], y.changes[t.place+1]
	}
	if len(touched) > 0 && len(c.fragmented) == 0 && times == nil && len(y.deleted.id) == 0 && len(y.added.time) == 0 {
		c.appendToBase(y, touched)
		return
	}
	for k := range touched {
		t := &touched[k]
		i := int(t.i)
		l, lo, hi := c.fragment(i)
		if y.onlyAppends(t.from, t.to) {
			c.appendRun(l, y.first+int64(t.from.added), int64(t.to.added-t.from.added))
		} else {
			*l = c.merge(y, int(t.place), *l)
		}
		if times == nil {
			c.lo[i], c.hi[i] = 0, l.len()
			continue
		}
		hi += y.netBefore(t.from, t.to, times.until[batch[i]])
		if len(times.since) > 0 {
			lo += y.netBefore(t.from, t.to, times.since[batch[i]])
		}
		if lo < 0 || lo > hi || hi > l.len() {
			inconsistent("the times of its edges are out of order")
		}
		c.lo[i], c.hi[i] = lo, hi
	}
}

// appendToBase is applyLayer for the usual first layer, which only appends edges without times.
func (c *columns) appendToBase(y *layer, touched []touchedColumn) {
	c.fragmentedAt = resize(c.fragmentedAt, len(c.lo))
	clear(c.fragmentedAt)
	c.fragmented = resize(c.fragmented, len(touched))
	runs := c.newRuns(3 * len(touched))
	for k, t := range touched {
		old := c.ends[t.i] - c.starts[t.i]
		all := old + int64(t.to.added-t.from.added)
		own := runs[3*k : 3*k+3]
		own[0], own[1], own[2] = run{pos: c.starts[t.i]}, run{rank: old, pos: y.first + int64(t.from.added)}, run{rank: all}
		c.fragmented[k] = layout{runs: own}
		c.fragmentedAt[t.i] = int32(k + 1)
		c.lo[t.i], c.hi[t.i] = 0, all
	}
}

// appendRun adds n edges from pos on to the end of a layout.
func (c *columns) appendRun(l *layout, pos, n int64) {
	if l.kept != nil {
		*l = l.inherit(&c.spare)
	}
	last := len(l.runs) - 1
	runs := c.newRuns(last + 2)
	for i := range last {
		runs[i] = l.runs[i]
	}
	runs[last] = run{rank: l.len(), pos: pos}
	runs[last+1] = run{rank: l.len() + n}
	l.runs = runs
}

// newRuns returns scratch that lasts until the next find.
func (c *columns) newRuns(n int) []run {
	c.runs = extend(c.runs, n)
	return c.runs[len(c.runs)-n:]
}

// fragment makes column i fragmented, if it is not. It returns its layout and its range of eligible ranks, for the
// caller to change and to store in lo and hi.
func (c *columns) fragment(i int) (l *layout, lo, hi int64) {
	if len(c.fragmentedAt) == 0 {
		c.fragmentedAt = resize(c.fragmentedAt, len(c.lo))
		clear(c.fragmentedAt)
	}
	if at := c.fragmentedAt[i]; at != 0 {
		return &c.fragmented[at-1], c.lo[i], c.hi[i]
	}
	start, runs := c.starts[i], c.newRuns(2)
	runs[0] = run{pos: start}
	runs[1] = run{rank: c.ends[i] - start}
	c.fragmented = append(c.fragmented, layout{runs: runs})
	c.fragmentedAt[i] = int32(len(c.fragmented))
	return &c.fragmented[len(c.fragmented)-1], c.lo[i] - start, c.hi[i] - start
}

func (c *columns) isFragmented(i int) bool { return i < len(c.fragmentedAt) && c.fragmentedAt[i] != 0 }

// layout returns the layout of the whole of column i, and its range of eligible ranks. The layout of a contiguous
// column is stored in spare.
func (c *columns) layout(i int, spare *[2]run) (l layout, lo, hi int64) {
	if c.isFragmented(i) {
		return c.fragmented[c.fragmentedAt[i]-1], c.lo[i], c.hi[i]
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

// eachSource passes the sources of a whole column to fn, in blocks, each with the rank of its first edge.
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
