package edgefile

import (
	"errors"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// absent is the number of a column that is not read.
const absent = -1

// A plan is how the rows of a table are to be read, as decided from the first of them.
type plan struct {
	*table.Table
	ends     []int  // the columns of ids: two for edges, one for nodes, and none if the rows count by position
	measures [2]int // the columns of the time and the weight
	timeTail int    // the further fields of a date that has spaces, where spaces separate
	arrow    string // what stands between the ids, as in "1 -> 2", or ""
	columns  [2]column
	ranges   *[2][2]int64 // the lowest and highest integer id of each end, if the two must not overlap
}

func (j *job) readTable(in *infile.File, part Part) error {
	o := table.Options{
		Name: part.Name, Format: table.Format(j.Format), Separator: j.Separator, Header: j.Header, Partitions: part.Partitions,
		Note:     func(note string) { j.notef("%s", note) },
		Wanted:   []string{j.Src, j.Dst, j.Time, j.Weight},
		Verbatim: j.anyEnd(IDsKey),
		Known:    func(names []string) bool { return j.startsPart(names, part.Partitions) },
	}
	if j.first != nil && j.content == EdgeList {
		o.Wanted = nil // a later part may lack the header, even if columns are chosen by name
	}
	makePlan := j.planEdges
	if j.content != EdgeList {
		o.Holds = table.Measures
		o.Known = j.knownSideHeader
		o.OneColumn = j.isOneColumn
		o.IsDate = isDate
		makePlan = j.planSide
	}
	t, err := table.Open(in, o)
	if err != nil {
		return j.explain(nil, err)
	}
	t.Sample()
	p := &plan{Table: t, measures: [2]int{absent, absent}}
	if len(t.Data) == 0 && t.Separator != "" && t.Header == nil && j.AllowEmpty {
		return table.ErrNoRows
	}
	if len(t.Data) == 0 && t.Names == nil { // an empty JSON list
		return nil
	}
	if err := makePlan(p); err != nil {
		return err
	}
	if j.first == nil {
		j.first = p
	}
	if have, want := p.usedNames(), j.first.usedNames(); have != nil && want != nil && !slices.EqualFunc(have, want, table.SameName) {
		return infile.Errorf(p.topLine(), "this part would be read from %s, but the first from %s; if the parts are of one table, pass ‹src› and ‹dst›",
			table.QuoteAll(have), table.QuoteAll(want))
	}
	return j.explain(p, j.readRows(p))
}

// startsPart reports the header of a part: the names of the first part, or known ones, of which a partition may be one.
func (j *job) startsPart(names []string, partitions []table.Partition) bool {
	if j.first != nil && j.first.Names != nil && all(j.first.Names, func(name string) bool { return slices.Contains(names, name) }) {
		return true
	}
	for _, p := range partitions {
		names = append(slices.Clip(names), p.Name)
	}
	return j.knownHeader(names)
}

// usedNames returns the names of the columns that are read, or nil if the table has none.
func (p *plan) usedNames() (names []string) {
	if p.Names == nil {
		return nil
	}
	for _, index := range p.used() {
		names = append(names, p.Schema[index].Name)
	}
	return names
}

// planEdges makes the plan for an edge list.
func (j *job) planEdges(p *plan) error {
	if err := j.chooseColumns(p); err != nil {
		return err
	}
	if p.HeaderGuessed() {
		if err := j.settleHeader(p); err != nil {
			return err
		}
	}
	if j.anyEnd(IDsAuto) && p.hasSecondHeader() {
		return infile.Errorf(p.Data[0].Line, "%s looks like units or a second header; remove the row, or pass ‹ids=key› if it is an edge",
			table.QuoteAll(p.Data[0].Fields))
	}
	p.study()
	if err := p.Select(p.used()); err != nil {
		return err
	}
	if err := j.readPreamble(p); err != nil || j.first != nil {
		return err
	}
	if err := j.refuseDoubtfulEnds(p); err != nil {
		return &infile.LineError{Line: p.topLine(), Err: err}
	}
	j.explainEdges(p)
	return j.separateKinds(p)
}

func (p *plan) topLine() int64 {
	switch {
	case p.Header != nil:
		return p.Header.Line
	case len(p.Data) > 0:
		return p.Data[0].Line
	}
	return 1
}

// settleHeader uses the ids to decide what the table's reader could not: a column's name does not occur again as an id.
// So a first row is an edge if one of its ids recurs in the sample. Where ids are indexes, a lone row of words is a
// header. A later part follows the first one. If nothing decides, the user is asked.
func (j *job) settleHeader(p *plan) error {
	rearrange := func(header table.Header) error {
		if err := p.Arrange(header); err != nil {
			return err
		}
		return j.chooseColumns(p)
	}
	switch undecided := p.Basis == table.Unknown && p.arrow == ""; {
	case p.Basis == table.ByType && p.Names[0] != "" && recurs(p.Names, p.Data, p.ends):
		if err := rearrange(table.HeaderNo); err != nil {
			return err
		}
		j.notef("took line %d as an edge, since its ids occur again (‹header=true› skips it)", p.Data[0].Line)
	case !undecided:
	case j.first != nil && j.first.Header == nil: // the parts are alike
		return nil
	case j.first != nil && slices.Equal(p.Data[0].Fields, j.first.Header.Fields), j.anyEnd(IDsIndex) && p.isLoneHeader():
		return rearrange(table.HeaderYes)
	case j.anyEnd(IDsIndex) || !p.usable(p.Data[0]):
	case recurs(p.Data[0].Fields, p.Data[1:], p.ends), p.Columns == 3 && recurs(p.Data[0].Fields, p.Data[1:], []int{1, 1}):
		j.notef("took line %d as an edge, since its ids occur again (‹header=true› skips it)", p.Data[0].Line)
	default:
		return infile.Errorf(p.Data[0].Line, "cannot tell whether %s is a header or an edge; pass ‹header=true› or ‹header=false›, or remove it if it is a title",
			table.QuoteAll(p.Data[0].Fields))
	}
	return j.refuseTitle(p)
}

// maxDateFields is the most words in a date.
const maxDateFields = 7

// study looks at what the chosen columns hold. Where spaces separate the columns and there is no header, a date such as
// "2024-01-31 10:30" takes several fields, and Time names the first.
func (p *plan) study() {
	for end, index := range p.ends {
		p.columns[end] = classify(p.sampled(index))
	}
	first := p.measures[times]
	if p.Separator != table.Spaces || first == absent || len(p.Data) == 0 {
		return
	}
	fields := p.Data[0].Fields
	for last := first + 1; last < min(len(fields), p.Width, first+maxDateFields); last++ {
		signed := strings.IndexAny(fields[last], "+-") == 0 && len(fields[last]) < len("+0100") // more likely a rating than a zone
		if signed || last == p.measures[weights] || slices.Contains(p.ends, last) {
			return
		}
		if timestamp.IsDate(strings.Join(fields[first:last+1], " ")) {
			p.timeTail = last - first
		}
	}
}

// sampled returns the first values of a column, without the missing ones.
func (p *plan) sampled(index int) (values []string) {
	for _, row := range p.Data {
		if index < len(row.Fields) && !table.IsMissing(row.Fields[index]) {
			values = append(values, row.Fields[index])
		}
	}
	return values
}

// used returns the columns that are read.
func (p *plan) used() []int {
	used := slices.DeleteFunc(slices.Concat(p.ends, p.measures[:]), func(index int) bool { return index == absent })
	for i := range p.timeTail {
		used = append(used, p.measures[times]+1+i)
	}
	if p.arrow != "" {
		used = append(used, arrowColumn)
	}
	return used
}

// usable reports whether a row has the table's shape and both ids. One that does not gets a better message when it is read.
func (p *plan) usable(row table.Row) bool {
	return table.Filled(row.Fields) <= p.Width && len(row.Fields) >= p.Columns && slices.Max(p.ends) < len(row.Fields) &&
		row.Fields[p.ends[0]] != "" && row.Fields[p.ends[1]] != ""
}

// isLoneHeader reports a table that is one row of words, which cannot be an edge between indexes.
func (p *plan) isLoneHeader() bool {
	return len(p.Data) == 1 && len(p.sampled(p.ends[0])) > 0 && len(p.sampled(p.ends[1])) > 0
}

// recurs reports whether an id of the first row is an id in a different row below, as a column's name would not be.
func recurs(first []string, below []table.Row, ends []int) bool {
	last := max(ends[0], ends[1])
	if last >= len(first) {
		return false
	}
	ids := []string{first[ends[0]], first[ends[1]]}
	return slices.ContainsFunc(below, func(row table.Row) bool {
		return last < len(row.Fields) && !slices.Equal(row.Fields, first) &&
			(slices.Contains(ids, row.Fields[ends[0]]) || slices.Contains(ids, row.Fields[ends[1]]))
	})
}

// explainEdges notes what the plan of an edge list assumes.
func (j *job) explainEdges(p *plan) {
	if p.Header != nil && p.HeaderGuessed() {
		j.notef("took line %d as the header (‹header=false› reads it as an edge)", p.Header.Line)
	}
	if p.timeTail > 0 {
		j.notef("read columns %d to %d together as the time", p.measures[times]+1, p.measures[times]+1+p.timeTail)
	}
	named, _ := j.namedEnds(p.AllNames())
	others := p.Columns - len(p.used())
	if (j.Src == "" || j.Dst == "") && (others > 0 || !slices.Equal(p.ends, []int{0, 1}) || p.Names != nil && named != [2]int(p.ends)) {
		ignored := ""
		if others > 0 {
			ignored = ", and ignored " + plural.Count(others, "other column")
		}
		j.notef("read edges from %s to %s%s (‹src› and ‹dst› choose)", p.Describe(p.ends[0]), p.Describe(p.ends[1]), ignored)
	}
	for end, choice := range [...]string{j.Src, j.Dst} {
		if choice == "" && table.Squeeze(j.Types[0]) != table.Squeeze(j.Types[1]) && typeColumn(p.Names, j.Types[1-end]) == p.ends[end] {
			j.notef("read %s as ids of the type %q, though it is named like %q (‹src› and ‹dst› choose)", p.Describe(p.ends[end]), j.Types[end], j.Types[1-end])
		}
	}
	if table.ArrowOf(p.arrow) == table.BothWays {
		j.notef("read each %s as one edge from left to right (‹undirected=true› adds the reverse)", table.Quote(p.arrow))
	}
}

// Advice that several messages give.
const (
	asAdjacency = "if each line lists a node's neighbours, pass ‹format=adjacency›"
	asRecords   = "save a record for each edge, as pandas does with orient='records'"
	transpose   = "save it with an edge on each line, as np.savetxt(path, edge_index.T) does, or as .npy"
)

// explain adds what an edge list would most likely be, if the table's reader has found err in it. The plan may be nil.
func (j *job) explain(p *plan, err error) error {
	switch at, placed := errors.AsType[*infile.LineError](err); {
	case !placed || j.content != EdgeList:
	case errors.Is(err, infile.ErrLong), errors.Is(err, table.ErrWideRow):
		return infile.Errorf(at.Line, "%w; if the file is a [2, E] matrix, %s; %s", at.Err, transpose, asAdjacency)
	case errors.Is(err, table.ErrRagged) && p != nil && len(p.used()) == 2 && p.Header == nil:
		return infile.Errorf(at.Line, "%w (%s)", at.Err, asAdjacency)
	}
	return err
}
