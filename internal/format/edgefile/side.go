package edgefile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// The usual names of columns in a side file, as table.Squeeze reduces them.
var (
	usualNames = [2][]string{
		times:   {"time", "timestamp", "ts", "t", "date", "datetime", "year", "created", "createdat", "nodetime", "nodeyear", "edgetime", "edgeyear"},
		weights: {"weight", "w", "edgeweight"},
	}
	usualIDNames = []string{"id", "node", "nodeid", "nodeidx", "key", "vertex"}
)

// named returns the columns that have one of the usual names.
func named(names, usual []string) (columns []int) {
	for i, name := range names {
		if slices.Contains(usual, table.Squeeze(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// sideMeasure returns what a side file holds.
func (j *job) sideMeasure() measure {
	if j.content == EdgeWeights {
		return weights
	}
	return times
}

// sideChoice returns the column or the array of a side file that was asked for, or "".
func (j *job) sideChoice() string { return j.Time + j.Weight }

func (j *job) knownSideHeader(names []string) bool {
	return len(named(names, usualNames[j.sideMeasure()])) > 0 && !slices.ContainsFunc(names, table.IsValue)
}

func isDate(text string) bool { return timestamp.IsDate(text) || table.IsValue(text) }

func hasDecimalComma(line table.Row) bool {
	d, ok := table.ParseDecimal([]byte(line.Fields[0]))
	return ok && d.Mark == ',' && !line.Quoted
}

// isOneColumn reports whether each line is one value, though dates have spaces and numbers may have commas.
func (j *job) isOneColumn(lines []table.Row) bool {
	top := slices.IndexFunc(lines, func(line table.Row) bool { return isDate(line.Fields[0]) || table.IsMissing(line.Fields[0]) })
	if j.Src != "" || top < 0 || top > maxTitles {
		return false
	}
	values, commas := 0, 0
	for _, line := range lines[top:] {
		if _, ok := table.ParseDecimal([]byte(line.Fields[0])); ok || timestamp.IsDate(line.Fields[0]) {
			values++
		}
		if hasDecimalComma(line) {
			commas++
		}
	}
	switch sep, _ := table.ParseSeparator(j.Separator); {
	case 2*values <= len(lines)-top:
		return false
	case commas == 0:
		return true
	case sep != "":
		return sep != table.Comma
	case top > 0:
		return lines[top-1].Quoted || !strings.Contains(lines[top-1].Fields[0], ",")
	}
	return j.content != NodeTimes || 2*commas <= values // for nodes, 1,5 is an id and a time
}

// planSide makes the plan for a side file.
func (j *job) planSide(p *plan) error {
	choose := j.chooseSideColumns
	if p.Columns < 2 && len(p.Schema) == p.Width {
		choose = j.checkOneColumn
	}
	if err := choose(p); err != nil {
		return &infile.LineError{Line: p.topLine(), Err: err}
	}
	p.study()
	if err := p.Select(p.used()); err != nil {
		return err
	}
	if p.Header != nil && p.HeaderGuessed() {
		j.notef("took line %d as the header", p.Header.Line)
	}
	return nil
}

func (j *job) checkOneColumn(p *plan) error {
	p.measures[j.sideMeasure()] = 0
	first := slices.IndexFunc(p.Data, func(row table.Row) bool { return p.Separator == table.None && hasDecimalComma(row) })
	name, _, _ := strings.Cut(strings.NewReplacer(";", ",", "|", ",", "\t", ",").Replace(p.Schema[0].Name), ",")
	switch {
	case j.Src != "":
		return errors.New("a column of ids was chosen, but the file has only one column")
	case j.content == NodeTimes && j.Time == "" && slices.Contains(usualIDNames, table.Squeeze(name)):
		return fmt.Errorf("the file has ids below %s, but no times beside them", table.Quote(p.Schema[0].Name))
	case first >= 0 && p.Header == nil && j.Separator == "" && countsRows(p.Data):
		return fmt.Errorf("cannot tell whether %s is a row number and a value, or has a decimal comma; add a header line", table.Quote(p.Data[first].Fields[0]))
	case first >= 0:
		j.notef("took the comma in %s on line %d as a decimal comma", table.Quote(p.Data[first].Fields[0]), p.Data[first].Line)
	}
	if j.sideChoice() == "" {
		return nil
	}
	_, err := p.Find(j.sideChoice())
	return err
}

// countsRows reports whether several lines start with consecutive numbers from 0 or 1, each before a comma.
func countsRows(lines []table.Row) bool {
	first := strings.Count(lines[0].Fields[0][:1], "1")
	for i, line := range lines {
		if !strings.HasPrefix(line.Fields[0], strconv.Itoa(first+i)+",") {
			return false
		}
	}
	return len(lines) > 1
}

// chooseSideColumns finds the column of values and, for nodes, that of ids. Each is the column with a usual name.
// Otherwise the values are the other of two columns, not counting an index of pandas, and the ids are the first column
// after any index, or the other of two. So without a header, the line "1,5" is node 1 at time 5.
func (j *job) chooseSideColumns(p *plan) (err error) {
	m, id := j.sideMeasure(), absent
	if j.Src != "" {
		if id, err = p.Find(j.Src); err != nil {
			return err
		}
	} else if ids := named(p.Names, usualIDNames); len(ids) == 1 {
		id = ids[0]
	}
	// R saves a vector as a lone name, and then a number before each value.
	numbered := j.content != NodeTimes && p.Names == nil && len(p.Titles) > 0 && table.CountsRows(p.Data)
	var own []int // the columns besides an index
	for i, c := range p.Schema[:p.Columns] {
		if !c.Index && (i > 0 || !numbered) {
			own = append(own, i)
		}
	}
	var value int
	switch usual := named(p.AllNames(), usualNames[m]); {
	case j.sideChoice() != "":
		if value, err = p.Find(j.sideChoice()); err != nil {
			return err
		}
	case j.content != NodeTimes && len(own) != 1:
		// The rows of a table with ids need not be in the order of the edges.
		return fmt.Errorf("expected one column of %ss, found %d", measureNames[m], p.Columns)
	case j.content == NodeTimes && len(usual) == 1:
		value = usual[0]
	case len(own) == 2 && own[1] == id:
		value = own[0]
	case len(own) == 1, len(own) == 2:
		value = own[len(own)-1]
	case p.Separator == table.Spaces && p.Names == nil && timestamp.IsDate(strings.Join(p.Data[0].Fields[1:], " ")):
		value = 1
	default:
		return fmt.Errorf(`cannot tell which of the %d columns holds the times; keep only ids and times, or name the columns "id" and "time"`, p.Columns)
	}
	p.measures[m] = value
	if j.content != NodeTimes {
		if j.sideChoice() == "" {
			j.notef("read %ss from %s", measureNames[m], p.Describe(value))
		}
		return nil
	}
	switch {
	case id != absent:
	case p.Columns == 2 && value < 2:
		id = 1 - value
	case len(own) > 0 && value != own[0]:
		id = own[0]
	default:
		return fmt.Errorf(`cannot tell which of the %d columns holds the ids; put it first, or name it "id"`, p.Columns)
	}
	if id == value {
		return fmt.Errorf("the ids and the times are both column %d", id+1)
	}
	p.ends = []int{id}
	j.notef("read ids from %s and times from %s", p.Describe(id), p.Describe(value))
	return nil
}
