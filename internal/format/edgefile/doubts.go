package edgefile

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// This file finds the tables that would give another graph than their authors meant, if they were read as two columns of
// ids from one space.

// maxTitles limits the rows above a header.
const maxTitles = 51

// refuseTitle refuses a first row that has the shape of an edge, such as "Report,2024", where the rows below it suggest
// that it is a title. They do if its ids do not occur again, and known names follow it, or all the ids below it are
// numbers, or the only blank line is right below it.
func (j *job) refuseTitle(p *plan) error {
	if p.Names != nil || len(p.Data) < 2 || !p.usable(p.Data[0]) {
		return nil
	}
	numeric := func(row table.Row) bool {
		return p.usable(row) && table.IsNumber(row.Fields[p.ends[0]]) && table.IsNumber(row.Fields[p.ends[1]])
	}
	first, below := p.Data[0], p.Data[1:]
	if numeric(first) || recurs(first.Fields, below, p.ends) {
		return nil
	}
	for i, row := range below[:min(len(below), maxTitles)] {
		if p.usable(row) && j.knownHeader(row.Fields) && !recurs(row.Fields, below[i+1:], p.ends) {
			return infile.Errorf(row.Line, "%s looks like a header below a title; remove the lines above it, or pass ‹header=false› if all are edges",
				table.QuoteAll(row.Fields))
		}
	}
	// An id that is neither a number nor a word gets a better message when it is read.
	if len(below) < 2 || !j.anyEnd(IDsAuto) || slices.ContainsFunc(p.ends, func(index int) bool {
		_, damaged := diagnose([]byte(first.Fields[index]))
		return damaged && !table.IsNumber(first.Fields[index])
	}) {
		return nil
	}
	apart := below[0].Gap && !slices.ContainsFunc(below[1:], func(row table.Row) bool { return row.Gap })
	if apart || all(below, numeric) {
		return infile.Errorf(first.Line, "cannot tell whether %s is a title or an edge; remove the line, or pass ‹header=false› if it is an edge",
			table.QuoteAll(first.Fields))
	}
	return nil
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

func isInteger(id string) bool { return table.IsInteger([]byte(id)) }

var unit = regexp.MustCompile(`^(-?|\(.*\)|\[.*\])$`)

// hasSecondHeader reports a row below the header that has two words above columns of integers, or that is all in
// brackets as units are.
func (p *plan) hasSecondHeader() bool {
	if p.Header == nil || len(p.Data) < 3 || !p.usable(p.Data[0]) || recurs(p.Data[0].Fields, p.Data[1:], p.ends) {
		return false
	}
	first := p.Data[0].Fields
	return all(first, unit.MatchString) || all(p.ends, func(index int) bool {
		return !table.IsNumber(first[index]) && all(p.Data[1:], func(row table.Row) bool { return index >= len(row.Fields) || isInteger(row.Fields[index]) })
	})
}

// A profile is what the first values of a column show.
type profile struct {
	count     int
	distinct  map[string]bool
	words     bool
	instants  bool // they are dates, or could be Unix times in seconds or milliseconds
	integers  bool
	low, high int64 // if they are integers
	sorted    bool  // likewise
}

func (p *plan) profile(index int) profile {
	values := p.sampled(index)
	c := profile{count: len(values), distinct: map[string]bool{}, integers: len(values) > 0, low: math.MaxInt64, sorted: true}
	for _, value := range values {
		v, ok := table.ParseWhole([]byte(value))
		c.distinct[value] = true
		c.integers = c.integers && ok
		c.sorted = c.sorted && v >= c.high
		c.low, c.high = min(c.low, v), max(c.high, v)
	}
	c.words = len(values) > 0 && classify(values) == words
	c.instants = c.integers && (c.low > 6e8 && c.high < 22e8 || c.low > 6e11 && c.high < 22e11) ||
		len(values) > 0 && all(values, func(v string) bool { return !table.IsNumber(v) && isDate(v) })
	return c
}

// meets reports whether two columns have a value in common.
func (c profile) meets(other profile) bool {
	for value := range c.distinct {
		if other.distinct[value] {
			return true
		}
	}
	return false
}

// farBelow is the one measure by which two counts or two ranges of ids differ.
func farBelow[T int | int64](a, b T) bool { return a <= b/2 }

// sameNodes reports whether two columns seem to draw on one set of nodes.
func sameNodes(a, b profile) bool {
	return a.meets(b) && (a.words && b.words || a.integers && b.integers && !farBelow(a.high, b.high) && !farBelow(b.high, a.high))
}

// notIDs has the names, as table.Squeeze reduces them, of columns that describe an edge instead of ending it.
var notIDs = regexp.MustCompile(`^(edge|rel|relation|relationship|predicate|interaction|event|transaction|row)(id|type|name|index|idx)?$|` +
	`^(r|p|type|label|weight|rating|score|time|timestamp|ts|date|datetime|index)$`)

// splitsRows has the names of partitions that are no ids.
var splitsRows = regexp.MustCompile(`year|month|week|day|hour|date|^d[st]$|part|bucket|shard|batch|split`)

// refuseDoubtfulEnds refuses ends that were taken only by their places, where another column could as well be one.
func (j *job) refuseDoubtfulEnds(p *plan) error {
	if _, named := j.namedEnds(p.AllNames()); named || j.Src != "" || j.Dst != "" || p.arrow != "" {
		return nil
	}
	third := slices.Max(p.ends) + 1
	for slices.Contains(p.used(), third) {
		third++
	}
	reason := ""
	if third < p.Columns {
		reason = p.doubtEnds(third)
	}
	for i := p.Width; i < len(p.Schema); i++ {
		if name := table.Squeeze(p.Schema[i].Name); !slices.Contains(p.used(), i) && !notIDs.MatchString(name) && !splitsRows.MatchString(name) {
			reason = "the partition " + table.Quote(p.Schema[i].Name) + " could be one"
		}
	}
	if reason == "" {
		return nil
	}
	return fmt.Errorf("cannot tell which columns are the ends of an edge: %s; choose them with ‹src› and ‹dst›, by name or by number from 1", reason)
}

// doubtEnds says why a third column could be an end instead, or returns "". The first two columns are in doubt if:
//   - They are fields of JSON objects, whose order means nothing.
//   - One is named like a relation, a time or an edge's id, or it alone holds dates or Unix times.
//   - One looks like a relation and the third like nodes, as in the triples "oslo in norway" and "0 3 2454". Without a
//     header, a column may be a relation if it has at most half as many values as the third.
//   - There is no header, the first counts the rows, and the next two share ids.
func (p *plan) doubtEnds(third int) string {
	a, b, c := p.profile(p.ends[0]), p.profile(p.ends[1]), p.profile(third)
	describes := func(end int) bool { return notIDs.MatchString(table.Squeeze(p.Schema[p.ends[end]].Name)) }
	// Patterns among numbers count only where they are no accident, and no header says what the columns are.
	numbers := p.Names == nil && a.integers && b.integers && c.integers && a.count >= 10
	// Relations are few, and are no nodes.
	isRelation := func(r, head, tail profile) bool {
		few := p.Names == nil && farBelow(len(r.distinct), len(tail.distinct)) && !tail.instants
		if r.integers {
			return numbers && few && !r.sorted && !tail.sorted && farBelow(r.high, min(head.high, tail.high)) && !farBelow(tail.high, head.high)
		}
		return !r.meets(head) && !r.meets(tail) && (tail.words && head.meets(tail) || few && (tail.words || tail.integers && head.integers))
	}
	countsRows := numbers && a.sorted && len(a.distinct) == a.count && a.high-a.low+1 == int64(a.count)
	switch {
	case p.Format == table.JSONL && p.Names != nil:
		return "the order of a record's fields means nothing"
	case describes(0) || a.instants && !b.instants && !c.instants:
		return p.Describe(p.ends[0]) + " does not look like ids of nodes"
	case describes(1) || b.instants && !a.instants && !c.instants:
		return p.Describe(p.ends[1]) + " does not look like ids of nodes"
	case isRelation(b, a, c):
		return fmt.Sprintf("the rows look like triples, whose ends would be ‹src=%d› and ‹dst=%d›", p.ends[0]+1, third+1)
	case isRelation(a, b, c) && sameNodes(b, c):
		return fmt.Sprintf("the rows look like triples, whose ends would be ‹src=%d› and ‹dst=%d›", p.ends[1]+1, third+1)
	case countsRows && len(b.distinct) < b.count && sameNodes(b, c):
		return p.Describe(p.ends[0]) + " counts the rows, so it may number the edges, or each node before its neighbours (‹format=adjacency›)"
	}
	return ""
}

var (
	konectLine  = regexp.MustCompile(`^(bip|sym|asym) [a-z]+\s*$`)
	countsEdges = regexp.MustCompile(`^Nodes: \d+ Edges: (\d+)|^(\d+) \d+ \d+\s*$`)
)

// readPreamble follows what the first line of a KONECT file declares. "% bip" gives the node types left and right, and
// "% sym" makes the edges undirected.
func (j *job) readPreamble(p *plan) error {
	if len(p.Preamble) == 0 {
		return nil
	}
	switch m := konectLine.FindStringSubmatch(p.Preamble[0].Text); {
	case m == nil:
		return nil
	case m[1] == "bip" && j.SplitTypes != nil && j.first == nil:
		return j.splitTypes("left", "right", "line 1 declares two sets of nodes")
	default:
		return j.declare(unbounded, m[1] == "sym")
	}
}

// checkDeclaredCount notes a file that has fewer edges than a comment of SNAP's or KONECT's declares.
func (j *job) checkDeclaredCount(p *plan) {
	for _, comment := range p.Preamble {
		if m := countsEdges.FindStringSubmatch(comment.Text); m != nil {
			if n, err := strconv.ParseInt(m[1]+m[2], 10, 64); err == nil && n > j.count() {
				j.notef("line %d declares %d edges, but the file has %d; it may be truncated", comment.Line, n, j.count())
			}
		}
	}
}

// Those who choose, and what they choose from, are numbered apart in the data sets that name their columns so.
var (
	choosers = strings.Fields("user u customer reviewer buyer shopper visitor member client student patient author session playlist basket order drug compound")
	choices  = strings.Fields(`item i product movie film asin parentasin song track artist album book isbn business venue location poi game app anime recipe
		article news paper post video ad tag course question exercise sku merchant shop store disease gene protein group page`)
)

// separateKinds gives columns such as user_id and item_id a node type each, if their first ids overlap. If those do
// not, the ranges of all the ids are watched, and checkWhole asks for the types if they overlap further down.
func (j *job) separateKinds(p *plan) error {
	names := [2]string{p.Schema[p.ends[0]].Name, p.Schema[p.ends[1]].Name}
	src, dst := stem(names[0]), stem(names[1])
	differ := slices.Contains(choosers, src) && slices.Contains(choices, dst) || slices.Contains(choosers, dst) && slices.Contains(choices, src)
	if j.SplitTypes == nil || !differ || len(names[0]) == 1 { // uid and iid count, but u and i could be anything
		return nil
	}
	a, b := p.profile(p.ends[0]), p.profile(p.ends[1])
	if a.meets(b) || a.integers && b.integers && a.low <= b.high && b.low <= a.high {
		return j.splitTypes(src, dst, fmt.Sprintf("%s and %s use the same ids for different things", table.Quote(names[0]), table.Quote(names[1])))
	}
	p.ranges = &[2][2]int64{{math.MaxInt64, -1}, {math.MaxInt64, -1}}
	return nil
}

func (j *job) splitTypes(src, dst, reason string) error {
	if !j.SplitTypes(src, dst) {
		return errTwoSpaces(src, dst, reason)
	}
	j.SplitTypes = nil
	j.notef("made the node types %s and %s, since %s (‹type› chooses otherwise)", src, dst, reason)
	return nil
}

func errTwoSpaces(src, dst, reason string) error {
	return fmt.Errorf("%s; pass ‹type=%s:to:%s› for two node types, or ‹type=node:edge:node› for one", reason, src, dst)
}

// watchRanges does nothing on a nil plan.
func (p *plan) watchRanges(src, dst []int64) {
	if p == nil || p.ranges == nil {
		return
	}
	for end, ids := range [2][]int64{src, dst} {
		for _, id := range ids {
			if id >= 0 {
				p.ranges[end] = [2]int64{min(p.ranges[end][0], id), max(p.ranges[end][1], id)}
			}
		}
	}
}

// checkWhole makes the checks on the first table that need all the rows. It returns the line of a fault.
func (j *job) checkWhole(p *plan) (int64, error) {
	if r := p.ranges; r != nil && r[0][0] <= r[1][1] && r[1][0] <= r[0][1] {
		src, dst := p.Schema[p.ends[0]].Name, p.Schema[p.ends[1]].Name
		return p.topLine(), errTwoSpaces(stem(src), stem(dst), fmt.Sprintf("the ids of %s and %s overlap", table.Quote(src), table.Quote(dst)))
	}
	if j.content == EdgeList && len(j.parts) == 1 && j.isSideways(p) {
		return p.Data[0].Line, fmt.Errorf("the table has %d rows of %d fields, and looks like a [2, E] matrix of sources above destinations; "+
			"%s; if each row is an edge, pass ‹src› and ‹dst›", j.total, p.Columns, transpose)
	}
	return 0, nil
}

// numberedName matches what pandas and R call a column that has no name.
var numberedName = regexp.MustCompile(`^[VX]?\d+$`)

// isSideways reports a table that has turned out to have the rows of a [2, E] matrix. np.savetxt writes an edge index
// so: two rows of three or more whole numbers. They count as edges if a header names the columns, or if the user has
// chosen a column. Two rows of two are always edges.
func (j *job) isSideways(p *plan) bool {
	if j.Src+j.Dst+j.Time+j.Weight != "" || j.total < 2 || j.total > 3 || len(p.Data) == 0 || p.CountLine != nil ||
		!all(p.Names, func(name string) bool { return table.IsIndexName(name) || numberedName.MatchString(name) }) {
		return false
	}
	first := p.Data[0].Fields
	if _, labelled := findEnds(p.sampled(0), endNames); labelled && j.total == 2 && p.Columns > 2 {
		return true
	}
	labels := p.ends[0] // 1 after an index
	integers := all(p.Data, func(row table.Row) bool {
		return len(row.Fields) >= p.Columns && all(row.Fields[labels:p.Columns], isInteger)
	})
	pandasHeader := p.Names == nil && p.Columns > 3 && table.CountsColumns(first)
	return p.Columns-labels >= 3 && integers && (j.total == 2 || pandasHeader)
}
