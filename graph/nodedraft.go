package graph

import (
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/edgefile"
)

// NodeOptions are the settings for one node type of an import.
type NodeOptions struct {
	IDs IDs
	// Count sets the number of nodes, which makes the ids indexes. Zero means the
	// number that a file declares, or one more than the largest index.
	Count int64

	// Times has the time of node i, or else of the node with Indexes[i] or
	// Keys[i]. A node that has no edge is added too. Once a type has times, each
	// of its nodes needs one, and that cannot change.
	Times   []int64
	Indexes []int64
	Keys    []string
	// TimeFile has the same in a file.
	TimeFile *SideFile
}

// A nodeDraft is a node type as an edit will leave it.
type nodeDraft struct {
	*nodeIDs
	opts  NodeOptions
	table *collector // nil unless times were given
	count int64
	// givenKeys has the keys of the new nodes if they came numbered. Otherwise it is nil.
	givenKeys func(fn func(key []byte)) error

	// times has the times of the nodes from timesFrom on. The earlier nodes have theirs in the file.
	times     []int64
	timesFrom int64
	timeArray *spill.Array[int64] // holds times
}

// newDraft starts a draft that has no new times. Close it when done.
func newDraft(ids *nodeIDs) *nodeDraft {
	return &nodeDraft{nodeIDs: ids, timesFrom: ids.old.count, timeArray: spill.NewArray[int64](ids.dir)}
}

func (d *nodeDraft) close() {
	d.nodeIDs.close()
	d.times = nil
	d.timeArray.Close()
}

func (d *nodeDraft) timed() bool { return d.old.Timed || d.table != nil }

// gainsTimes reports whether the edit gives times to a type that had none.
func (d *nodeDraft) gainsTimes() bool { return d.timed() && !d.old.Timed }

// positional reports whether the table of times has no ids, so that row i belongs to node i.
func (d *nodeDraft) positional() bool {
	return d.table != nil && d.table.pairs.Len() == 0 && d.table.times.Len() > 0
}

// readTimes collects the times that the options give.
func (d *nodeDraft) readTimes(w workspace) (err error) {
	o := d.opts
	if o.TimeFile == nil && o.Times == nil && o.Indexes == nil && o.Keys == nil {
		return nil
	}
	d.table = w.newCollector(d.nodeIDs, d.nodeIDs)
	switch {
	case o.TimeFile == nil:
		err = d.takeSlices()
	case o.Times != nil || o.Indexes != nil || o.Keys != nil:
		err = invalid("the times of the %ss are given twice", d.old.noun())
	default:
		d.table.name = o.TimeFile.Name
		d.table.info, err = o.TimeFile.read(d.table, edgefile.NodeTimes)
	}
	if err != nil || !d.positional() {
		return err
	}
	if d.kind != "" && d.kind != indexKind {
		return invalid("%s has times without ids, but the %ss have keys: give each time its key", d.table.name, d.old.noun())
	}
	d.kind = indexKind
	if d.table.times.Len() > d.limit {
		return invalid("%s has %d times, but the graph has only %s", d.table.name, d.table.times.Len(), plural.Count(d.limit, d.old.noun()))
	}
	return nil
}

func (d *nodeDraft) takeSlices() error {
	o, c := d.opts, d.table
	c.name = "the slice of times"
	if n := len(o.Indexes) + len(o.Keys); (o.Indexes != nil || o.Keys != nil) && n != len(o.Times) || len(o.Indexes) > 0 && len(o.Keys) > 0 {
		return invalid("the %ss have %s, for %d by index and %d by key", d.old.noun(), plural.Count(len(o.Times), "time"), len(o.Indexes), len(o.Keys))
	}
	if len(o.Indexes) > 0 && d.kind != "" && d.kind != indexKind {
		return invalid("the %ss have keys, so their times must be given by key", d.old.noun())
	}
	ids := o.Indexes
	for i, id := range ids {
		if err := d.checkInt(id); err != nil {
			return invalid("node time %d: %v", i, err)
		}
	}
	for i, key := range o.Keys {
		id, err := d.checkedKey(key)
		if err != nil {
			return invalid("node time %d: %v", i, err)
		}
		ids = append(ids, id)
	}
	if err := c.Nodes(ids); err != nil {
		return err
	}
	return c.Times(o.Times, o.Times)
}

// countNodes sets the number of nodes, once the ids are numbered. declared is the size that a matrix file gives, if
// any.
func (d *nodeDraft) countNodes(declared, edges int64) error {
	noun := d.old.noun()
	switch given := d.opts.Count; {
	case d.existingOnly && max(d.largest+1, declared) > d.old.count:
		return invalid("there is no %s %d, since the graph has %d", noun, max(d.largest, declared-1), d.old.count)
	case d.existingOnly:
		d.count, d.kind = d.old.count, d.old.IDs
		return nil
	case d.kind != indexKind:
		d.count = d.old.count + d.newCount()
		return nil
	case given > 0 && given < declared:
		return invalid("the number of %ss is given as %d, but the matrix has %d", noun, given, declared)
	case given > 0 && given < d.old.count:
		return invalid("the number of %ss is given as %d, but there are %d already", noun, given, d.old.count)
	case given > 0:
		d.count = given
		return nil
	}
	rows := edges
	d.count = max(d.old.count, d.largest+1, declared)
	if d.table != nil {
		rows += d.table.times.Len()
		if d.positional() {
			d.count = max(d.count, d.table.times.Len())
		}
	}
	// Every index up to the largest takes space, so a few huge ones are far more
	// likely keys than a wish for a huge file.
	const free, perRow = 1 << 26, 1024
	switch added := d.count - d.old.count; {
	case d.count > maxNodes:
		return invalid("the graph would have %d %ss; the limit is %d", d.count, noun, int64(maxNodes))
	case added > free && added/perRow > rows:
		return invalid("the graph would have %d %ss for only %s: import its ids as keys, or give the number of nodes to confirm it", d.count, noun, plural.Count(edges, "edge"))
	}
	return nil
}

// placeTimes gives each node that needs a time the one from the table.
func (d *nodeDraft) placeTimes(g *Graph) error {
	d.timesFrom = d.old.count
	if d.gainsTimes() {
		d.timesFrom = 0
	}
	if !d.timed() {
		return nil
	}
	c := d.table
	if c == nil && d.count == d.old.count {
		return nil
	}
	if c == nil {
		return g.read(func() error {
			return invalid("the new %s has no time, but every %s of %s needs one", d.describe(d.old.count), d.old.noun(), g.object)
		})
	}
	sorter := spill.NewSorter(spill.SortOptions{Dir: d.dir, Width: 2, RunWords: nodeRunWords})
	defer sorter.Close()
	if err := d.sortTimes(g, sorter); err != nil {
		return err
	}

	// Take the first time of each node, as long as no node is skipped.
	next := d.timesFrom
	var times []int64
	var last [2]uint64
	started := false
	err := sorter.Drain(d.ctx, func(records []uint64) error {
		times = times[:0]
		for ; len(records) > 0; records = records[2:] {
			node := int64(records[0])
			if started && records[0] == last[0] && records[1] != last[1] {
				return g.read(func() error { return invalid("%s gives %s two different times", c.name, d.describe(node)) })
			}
			if node == next && node < d.count {
				times = append(times, int64(records[1]))
				next++
			}
			last = [2]uint64(records)
			started = true
		}
		return d.timeArray.Add(times...)
	})
	if err != nil {
		return err
	}
	if next < d.count {
		hint := ""
		if first := c.info.FirstText[0]; first != "" {
			hint = "; ids are compared as they are written, and " + first
		}
		return g.read(func() error { return invalid("%s has no time for %s%s", c.name, d.describe(next), hint) })
	}
	d.times, err = d.timeArray.Finish()
	return err
}

// nodeRunWords is the size of a run when nodes are sorted. It is small, since the table of keys is in memory too.
const nodeRunWords = 1 << 20

// sortTimes gives sorter a node and its time for each row of the table. A node that has its time already must keep
// it, and is left out.
func (d *nodeDraft) sortTimes(g *Graph, sorter *spill.Sorter) error {
	c := d.table
	var times, nodes []int64
	var records []uint64
	for block, row := 0, int64(0); row < c.times.Len(); block++ {
		var err error
		if times, err = c.timesAt(times[:0], block); err == nil && !d.positional() {
			nodes, _, err = c.pairs.Block(block)
		}
		if err != nil {
			return err
		}
		records = records[:0]
		err = g.read(func() error {
			for i, time := range times {
				node := row + int64(i)
				if nodes != nil {
					node = nodes[i]
				}
				if node >= d.timesFrom {
					records = append(records, uint64(node), uint64(time))
				} else if d.old.time(node) != time {
					return invalid("%s gives %s another time than it has; a node's time cannot change", c.name, d.describe(node))
				}
			}
			return c.ctx.Err()
		})
		if err == nil {
			err = sorter.Add(records)
		}
		if err != nil {
			return err
		}
		row += int64(len(times))
	}
	return nil
}

// time returns the time of a node, old or new. It reads the map.
func (d *nodeDraft) time(node int64) int64 {
	if node < d.timesFrom {
		return d.old.time(node)
	}
	return d.times[node-d.timesFrom]
}
