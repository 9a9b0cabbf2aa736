package edgefile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// Some collections write the banner with one percent sign.
var banner = regexp.MustCompile(`(?i)^\s*%%?MatrixMarket\s`)

// sparseBanner matches a banner that is read, in lower case, and gives its field and its symmetry.
var sparseBanner = regexp.MustCompile(`^\S+ matrix coordinate (pattern|real|double|integer|unsigned-integer|complex) (general|symmetric|skew-symmetric|hermitian)$`)

// matrix is what the top of a Matrix Market file declares. The file counts from 1, so its entry (1, 2) is the edge from
// 0 to 1. Every entry is an edge, even an explicit zero, and their number must match the size line. A symmetric,
// skew-symmetric or hermitian matrix gives both directions.
type matrix struct {
	field, symmetry string
	width           int // the fields of an entry
	size            [2]int64
	entries         int64
}

func (j *job) readMTX(in *infile.File) error {
	r, err := table.NewReader(in)
	if err != nil {
		return err
	}
	m, err := j.readMatrixHeader(r)
	if err != nil {
		return err
	}
	if err := cmp.Or(j.checkMatrixValues(m), j.declare(m.size, m.symmetry != "general")); err != nil {
		return err
	}
	columns := make([]table.IntColumn, m.width)
	for axis, ids := range j.ids {
		columns[axis] = table.IntColumn{Values: ids, Min: 1, Max: min(m.size[axis]-1, j.maxID[axis]) + 1}
	}
	if j.timed() {
		columns[2] = j.intColumn(times)
	} else if j.weighted() {
		columns[2] = j.intColumn(weights)
	}
	var above, below bool // the diagonal
	add := func(n int) error {
		src, dst := j.ids[0][j.pending:][:n], j.ids[1][j.pending:][:n]
		for i := range src {
			src[i]--
			dst[i]--
			above = above || src[i] < dst[i]
			below = below || src[i] > dst[i]
		}
		return j.advance(n)
	}
	for {
		room := int(min(int64(batchLen-j.pending), m.entries-j.count()))
		n, line := r.Ints(columns, j.pending, j.pending+room)
		j.takeInts(n, line)
		if err := add(n); err != nil {
			return err
		}
		if err := nextUnmarked(r); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := j.readEntry(r.Fields, r.Line, m); err != nil {
			return &infile.LineError{Line: r.Line, Err: err}
		}
		if err := add(1); err != nil {
			return err
		}
	}
	if j.count() < m.entries {
		return fmt.Errorf("the file is truncated: it ends after entry %d of the %d that its size line declares", j.count(), m.entries)
	}
	if j.info.Symmetric && above && below {
		j.notef("the matrix is declared symmetric but has entries on both sides of the diagonal; a pair stored twice gives parallel edges")
	}
	if m.width > 2 && !j.timed() && !j.weighted() {
		j.notef(valuesIgnored)
	}
	return nil
}

const valuesIgnored = "ignored the values of the matrix: every stored entry is an edge, even a zero (‹weight=value› reads them)"

// namesValues reports whether a choice of Time or Weight means the values of a matrix.
func namesValues(choice string) bool {
	return table.SameName(choice, "value") || table.SameName(choice, "data")
}

// checkMatrixValues refuses a choice of Time or Weight that the matrix cannot meet.
func (j *job) checkMatrixValues(m matrix) error {
	for i, choice := range []string{j.Time, j.Weight} {
		flag := measureOptions[i]
		switch {
		case choice == "":
		case !namesValues(choice) && choice != "3":
			return fmt.Errorf("%s: a Matrix Market file has no column %s; %[1]s value reads its values", flag, table.Quote(choice))
		case m.width != 3:
			return fmt.Errorf("%s: a %s matrix has no real values", flag, m.field)
		case m.symmetry == "skew-symmetric":
			return fmt.Errorf("%s: a skew-symmetric matrix gives each reverse edge the opposite value; save it as general", flag)
		case j.timed() && j.weighted():
			return errors.New("‹time› and ‹weight› both name the values of the matrix; give one with ‹time_file› or ‹weight_file›")
		}
	}
	return nil
}

// nextUnmarked passes over blank lines, and all that start with %.
func nextUnmarked(r *table.Reader) error {
	for {
		if err := r.Next(); err != nil || !r.Marked && table.Filled(r.Fields) > 0 {
			return err
		}
	}
}

func (j *job) readMatrixHeader(r *table.Reader) (m matrix, err error) {
	if !banner.Match(r.Data) {
		return m, errors.New("the file does not start with a %%MatrixMarket line; remove a title above it, or pass ‹format=text› if it is a plain edge list")
	}
	r.SetSeparator(table.Spaces)
	if err := r.Next(); err != nil {
		return m, err
	}
	line := bytes.Join(r.Fields, []byte(" "))
	words := sparseBanner.FindStringSubmatch(strings.ToLower(string(line)))
	if words == nil {
		return m, infile.Errorf(r.Line, `expected a sparse matrix, as in "%%%%MatrixMarket matrix coordinate real general", found %s`, table.Quote(line))
	}
	m.field, m.symmetry = words[1], words[2]
	m.width = cmp.Or(map[string]int{"pattern": 2, "complex": 4}[m.field], 3)
	if err := nextUnmarked(r); errors.Is(err, io.EOF) {
		return m, errors.New("the file is truncated: it has no size line")
	} else if err != nil {
		return m, err
	}
	for i, v := range []*int64{&m.size[0], &m.size[1], &m.entries} {
		ok := len(r.Fields) == 3
		if ok {
			*v, ok = parseIndex(r.Fields[i])
		}
		if !ok {
			return m, infile.Errorf(r.Line, "expected the numbers of rows, columns and entries, found %s", table.Quote(bytes.Join(r.Fields, []byte(" "))))
		}
	}
	if m.symmetry != "general" && m.size[0] != m.size[1] {
		return m, infile.Errorf(r.Line, "a symmetric matrix must be square, and this one is %d by %d", m.size[0], m.size[1])
	}
	return m, nil
}

// readEntry puts an entry in the next place of the batch, still counting from 1.
func (j *job) readEntry(fields [][]byte, line int64, m matrix) error {
	if j.count() == m.entries {
		return fmt.Errorf("there are more entries than the %d that the size line declares", m.entries)
	}
	if len(fields) != m.width {
		return fmt.Errorf("expected an entry of %d fields, found %s", m.width, table.Quote(bytes.Join(fields, []byte(" "))))
	}
	for axis, ids := range j.ids {
		v, ok := parseIndex(fields[axis])
		if !ok || v < 1 || v > m.size[axis] {
			return fmt.Errorf("the %s %s is not a whole number from 1 to %d", axisNames[axis], table.Quote(fields[axis]), m.size[axis])
		}
		if v-1 > j.maxID[axis] {
			return fmt.Errorf("the %s %d is too large: the file counts from 1, so %[1]ss go up to %[3]d (see ‹num_nodes›)", axisNames[axis], v, j.Limit[axis])
		}
		ids[j.pending] = v
	}
	switch {
	case j.timed():
		return j.setMeasure(times, fields[2], line)
	case j.weighted():
		return j.setMeasure(weights, fields[2], line)
	}
	return nil
}

var axisNames = [2]string{"row", "column"}
