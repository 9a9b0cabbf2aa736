package table

// IntColumn describes a column of the rows that [Reader.Ints] takes.
type IntColumn struct {
	Values   []int64 // where its values go; nil for a column to pass over
	Min, Max int64   // their range, inclusive; Min is not negative
}

// Ints is a shortcut for the bulk of a table of integers. It consumes rows that start with a digit, have no quotes,
// have a field for each of columns, and hold plain integers in those that have Values. It stores them from the index
// from up to at most to, and returns the number of rows and the line of the first. It stops, perhaps at once, before
// any other row and at the end of the buffer; [Reader.Next] then takes one step, after which Ints may go on. For the
// rows that it takes, Next would have given the same values.
func (r *Reader) Ints(columns []IntColumn, from, to int) (rows int, line int64) {
	data, spaces := r.Data, r.Separator == Spaces
	n, rowStart := from, 0
rows:
	for ; n < to && rowStart < len(data) && data[rowStart]-'0' <= 9; n++ {
		i := rowStart
		for k := range columns {
			if k > 0 {
				if i == len(data) || r.class[data[i]] != separator || !r.separatorAt(i) {
					break rows
				}
				for i += len(r.Separator); i < len(data) && (data[i] == ' ' || spaces && data[i] == '\t'); {
					i++
				}
			}
			start, column := i, &columns[k]
			if column.Values == nil {
				for i < len(data) && r.class[data[i]] == ordinary {
					i++
				}
				if i == start && spaces || i > start && (data[start] == '"' || data[start] == '{') {
					break rows
				}
				continue
			}
			var v int64 // 19 digits that overflow make it negative
			for ; i < len(data) && data[i]-'0' <= 9; i++ {
				v = v*10 + int64(data[i]-'0')
			}
			if digits := i - start; digits == 0 || digits > 19 || digits > 1 && data[start] == '0' || v < column.Min || v > column.Max {
				break rows
			}
			column.Values[n] = v
		}
		for i < len(data) && (data[i] == ' ' || data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n') {
			i++
		}
		if i == len(data) || data[i] != '\n' {
			break
		}
		rowStart = i + 1
	}
	rows, line = n-from, r.next
	r.Data = data[rowStart:]
	r.next += int64(rows)
	return rows, line
}
