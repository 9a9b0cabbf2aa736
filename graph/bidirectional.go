package graph

// A pairSorter is the scratch that makes a sample bidirectional.
type pairSorter struct {
	next      []int32
	byRow     []pair
	byColumns []pair
}

// A pair is a drawn edge or its reverse.
type pair struct {
	row, col int32
	edge     int64
}

// addReverses does what PyG's to_bidirectional does: it adds the reverse of each
// edge, sorts by column and then row, and keeps one edge for each such pair.
// Where PyG keeps any, this keeps the first drawn, or failing that the reverse
// of the first.
func (p *pairSorter) addReverses(out *Sample) error {
	n := len(out.Edge)
	if 2*n > maxSampleSize {
		return errTooLarge
	}
	// Two stable counting sorts. With reverses, a node is a row as often as it is
	// a column, so they have the same counts.
	nodes := len(out.Node) + 1
	p.next = resize(p.next[:0], 2*nodes)
	nextRow, nextCol := p.next[:nodes], p.next[nodes:]
	clear(nextRow)
	for i := range n {
		nextRow[out.Row[i]+1]++
		nextRow[out.Col[i]+1]++
	}
	for i := 1; i < nodes; i++ {
		nextRow[i] += nextRow[i-1]
	}
	copy(nextCol, nextRow)

	p.byRow, p.byColumns = resize(p.byRow[:0], 2*n), resize(p.byColumns[:0], 2*n)
	for _, ends := range [...][2][]int64{{out.Row, out.Col}, {out.Col, out.Row}} {
		for i, row := range ends[0] {
			p.byRow[nextRow[row]] = pair{row: int32(row), col: int32(ends[1][i]), edge: out.Edge[i]}
			nextRow[row]++
		}
	}
	for _, e := range p.byRow {
		p.byColumns[nextCol[e.col]] = e
		nextCol[e.col]++
	}

	out.resizeEdges(2 * n)
	n = 0
	for i, e := range p.byColumns {
		if i == 0 || e.row != p.byColumns[i-1].row || e.col != p.byColumns[i-1].col {
			out.Row[n], out.Col[n], out.Edge[n] = int64(e.row), int64(e.col), e.edge
			n++
		}
	}
	out.resizeEdges(n)
	return nil
}
