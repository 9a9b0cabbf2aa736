package graph

import (
	"math"

	"github.com/ladle/ladle/internal/spill"
)

// writeRelation sorts the edges by destination and writes them as columns. It
// closes edges as soon as it can, to free their disk space.
func writeRelation(e *entryWriter, edges *spill.Pairs, nodes int64, opts BuildOptions) (relationSpec, error) {
	spec := relationSpec{Name: plainRelation, IDs: edges.Len(), Undirected: opts.Undirected}
	// A record is destination<<32|source, then the stored id.
	sorter := spill.NewSorter(spill.SortOptions{Dir: opts.TempDir, Width: 2, Shift: 32, RunWords: opts.runWords})
	defer sorter.Close()

	var records []uint64
	var id uint64
	var total int64
	err := edges.Replay(e.ctx, func(src, dst []int64) error {
		records = records[:0]
		for i := range src {
			s, d := uint64(src[i]), uint64(dst[i])
			switch {
			case !spec.Undirected:
				records = append(records, d<<32|s, id)
			case s == d:
				records = append(records, d<<32|s, 2*id)
			default:
				records = append(records, d<<32|s, 2*id, s<<32|d, 2*id+1)
			}
			id++
		}
		total += int64(len(records) / 2)
		opts.Progress(Progress{Phase: "sorting", Done: int64(id), Total: spec.IDs})
		return sorter.Add(records)
	})
	edges.Close()
	if err != nil {
		return spec, err
	}

	storedIDs := spec.IDs
	if spec.Undirected {
		storedIDs *= 2
	}
	columns, rows := e.array(nodes+1, uint64(total)), e.array(total, largestBelow(nodes), largestBelow(storedIDs))
	var column, written uint64 // the next column to start, and the edges so far
	startColumns := func(last uint64) {
		for ; column <= last && e.err == nil; column++ {
			columns.add(written)
		}
	}
	err = sorter.Drain(e.ctx, func(records []uint64) error {
		for i := 0; i+1 < len(records); i += 2 {
			if dst := records[i] >> 32; dst >= column {
				startColumns(dst)
			}
			rows.addPair(records[i]&math.MaxUint32, records[i+1])
			written++
		}
		opts.Progress(Progress{Phase: "writing", Done: int64(written), Total: total})
		return e.err
	})
	if err != nil {
		return spec, err
	}
	startColumns(uint64(nodes))
	spec.Columns, spec.Edges = columns.finish(), rows.finish()
	return spec, e.err
}
