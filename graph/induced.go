package graph

import "context"

// induce replaces the drawn edges with every edge between two nodes of the same
// subgraph.
func (s *sampler) induce(ctx context.Context, out *Sample) error {
	const step = 2048
	var rows, cols, ids [step]int64
	r, held := &s.graph.edges, 0
	keep := func() error {
		r.edges.Gather(ids[:held], r.source(), r.id(), rows[:], ids[:])
		s.labels.places(rows[:held])
		n := len(out.Edge)
		if n+held > cap(out.Edge) {
			out.resizeEdges(2 * (n + held))
		}
		out.resizeEdges(n + held)
		for i, row := range rows[:held] {
			out.Row[n], out.Col[n], out.Edge[n] = row, cols[i], ids[i]
			n += int(^uint64(row) >> 63)
		}
		out.resizeEdges(n)
		if held = 0; n > maxSampleSize {
			return errTooLarge
		}
		return ctx.Err()
	}

	out.resizeEdges(0)
	err := s.labels.eachSubgraph(out.Node, func(part span) error {
		s.readColumns(out.Node[part.start:part.end])
		for i, start := range s.starts {
			for pos := start; pos < start+s.degrees[i]; pos++ {
				ids[held], cols[held] = pos, int64(part.start+i)
				if held++; held == step {
					if err := keep(); err != nil {
						return err
					}
				}
			}
		}
		return keep()
	})
	r.decodeIDs(out.Edge)
	return err
}
