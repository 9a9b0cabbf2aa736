package tensor

import (
	"fmt"
	"strconv"
)

// Keys name rows. They are integers or text, so only one of the two is set.
type Keys struct {
	Ints []int64
	Text []string
}

// Len is the number of keys.
func (k Keys) Len() int { return len(k.Ints) + len(k.Text) }

func (k Keys) check() error {
	if len(k.Ints) > 0 && len(k.Text) > 0 {
		return invalid("keys must be integers or text, not both")
	}
	return nil
}

// format returns key i as text, for a message.
func (k Keys) format(i int) string {
	if len(k.Text) > 0 {
		return fmt.Sprintf("%.100q", k.Text[i])
	}
	return strconv.FormatInt(k.Ints[i], 10)
}

// A Shard is some rows for Merge, each with its key.
type Shard struct {
	// Name is for messages. Shards in a row that have one name are parts of one input, so a
	// large file can be given piece by piece.
	Name string
	Keys Keys
	Rows Array
	// Columns stands in for Options.Columns, if it is the first shard's.
	Columns []string
}
