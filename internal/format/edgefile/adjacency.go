package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// maxAdjacencyLine leaves room for a node with tens of millions of neighbours.
const maxAdjacencyLine = 512 << 20

func separatesNeighbours(c rune) bool {
	return c == ' ' || c == '\t' || c == ',' || c == ';' || c == '\ufeff'
}

// readAdjacency reads a node and its neighbours from each line, as NetworkX, DeepWalk and LightGCN write them. A colon
// or an arrow may follow the node. A node that is alone on its line is kept.
func (j *job) readAdjacency(in *infile.File) error {
	if j.timed() || j.weighted() {
		return errors.New("an adjacency list holds no times or weights; give them with ‹time_file› or ‹weight_file›")
	}
	lines := infile.NewLines(in, maxAdjacencyLine)
	// The ids are checked as those of a table are, but nothing in the lines is a quote or a guard.
	p := &plan{Table: new(table.Table), columns: [2]column{numbers, numbers}}
	var top [][]byte
	var rows int64
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		p.Line = lines.Line
		line = bytes.TrimSpace(line)
		if len(line) == 0 || bytes.HasPrefix(line, []byte("#")) || bytes.HasPrefix(line, []byte("%")) {
			continue
		}
		if rows == 0 {
			top = bytes.FieldsFunc(bytes.Clone(line[:min(len(line), 100)]), separatesNeighbours)
			if len(top) > 0 && !table.IsNumber(string(bytes.TrimSuffix(top[0], []byte(":")))) {
				p.columns = [2]column{words, words}
			}
		}
		rows++
		if err := j.readNeighbours(p, line); err != nil {
			return &infile.LineError{Line: p.Line, Err: err}
		}
	}
	// METIS starts with the numbers of nodes and of edges, and then lists each edge at both ends, without the node.
	if len(top) == 2 && j.Header == table.HeaderAuto && rows > 2 && string(top[0]) == fmt.Sprint(rows-1) && string(top[1]) == fmt.Sprint((j.count()+rows-2)/2) {
		return errors.New("the first line seems to count the nodes and the edges, as in METIS; start each line with its node, or pass ‹header=false› if it does")
	}
	return nil
}

func (j *job) readNeighbours(p *plan, line []byte) (err error) {
	var node int64
	n := 0
	for id := range bytes.FieldsFuncSeq(line, separatesNeighbours) {
		switch {
		case string(id) == "#":
		case n == 0 && string(id) == ":":
			err = errors.New("the line has no node before its colon")
		case n == 0:
			node, err = j.readID(p, 0, bytes.TrimSuffix(id, []byte(":")))
		case n == 1 && table.ArrowOf(string(id)) == table.Rightward:
			continue
		default:
			j.ids[0][j.pending] = node
			if j.ids[1][j.pending], err = j.readID(p, 1, id); err == nil {
				err = j.advance(1)
			}
		}
		if err != nil || string(id) == "#" {
			break
		}
		n++
	}
	if err == nil && n == 1 {
		j.info.Isolated = append(j.info.Isolated, node)
	}
	return err
}
