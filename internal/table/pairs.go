package table

// PairSpec describes the rows that [Reader.Pairs] takes.
type PairSpec struct {
	Width    int   // the number of fields
	A, B     int   // two different columns, from 0
	Min, Max int64 // the range of their values, inclusive
}

// Pairs is a shortcut for the bulk of a table of integers. It consumes rows that start with a digit, have no quotes
// and hold plain integers in the two columns, stores those in a and b, and returns the number of rows. It stops,
// perhaps at once, before any other row and at the end of the buffer; [Reader.Next] then takes one step, after which
// Pairs may go on. For the rows that it takes, Next would have given the same values.
func (r *Reader) Pairs(spec PairSpec, a, b []int64) int {
	data, spaces := r.data, r.Separator == Spaces
	n, rowStart := 0, 0
rows:
	for ; n < len(a) && rowStart < len(data) && data[rowStart]-'0' <= 9; n++ {
		i := rowStart
		for column := 0; ; column++ {
			for i < len(data) && (data[i] == ' ' || spaces && data[i] == '\t') {
				i++
			}
			start := i
			if column == spec.A || column == spec.B {
				var v int64
				for ; i < len(data) && data[i]-'0' <= 9; i++ {
					v = v*10 + int64(data[i]-'0')
				}
				if digits := i - start; digits == 0 || digits > 18 || digits > 1 && data[start] == '0' || v < spec.Min || v > spec.Max {
					break rows
				}
				if column == spec.A {
					a[n] = v
				} else {
					b[n] = v
				}
			} else {
				for i < len(data) && r.class[data[i]] == ordinary {
					i++
				}
				if i == start && spaces || i > start && (data[start] == '"' || data[start] == '{') {
					break rows
				}
			}
			if column == spec.Width-1 {
				break
			}
			if i == len(data) || r.class[data[i]] != separator {
				break rows
			}
			i++
		}
		for i < len(data) && (data[i] == ' ' || data[i] == '\r' && i+1 < len(data) && data[i+1] == '\n') {
			i++
		}
		if i == len(data) || data[i] != '\n' {
			break
		}
		rowStart = i + 1
	}
	r.data = data[rowStart:]
	r.next += int64(n)
	return n
}
